//! The `file` action: reads or lists within a directory source, or returns an embedded file.

mod confined;
mod content;

use serde_json::json;

use crate::runtime::manifest;
use crate::runtime::protocol::listing::ListingNotices;
use crate::runtime::{
    Action, ActionOutput, BoxFuture, CallContext, CallError, CowStr, JsonObject, Source, Template,
    resolve_absolute_path,
};
use confined::ConfinedDirectory;

/// A directory on the server's file system.
pub struct Directory {
    path: Template,
    allows_dotfiles: bool,
}

impl Directory {
    pub fn new(config: &manifest::Directory) -> Self {
        let manifest::Directory { path, dotfiles, limits: _ } = config;
        Self { path: Template::from(path), allows_dotfiles: *dotfiles }
    }

    /// Opens the directory and runs `task` on a blocking thread.
    async fn run_blocking<T: Send + 'static>(
        &self,
        call: &CallContext,
        task: impl FnOnce(ConfinedDirectory) -> Result<T, CallError> + Send + 'static,
    ) -> Result<T, CallError> {
        let setting_name = self.path.iter_env_variables().next().unwrap_or("directory");
        let root = resolve_absolute_path(&self.path.render_setting(&call.server)?, setting_name)?;
        let (allows_dotfiles, limits) = (self.allows_dotfiles, call.limits);
        let join_handle = tokio::task::spawn_blocking(move || {
            task(ConfinedDirectory::open(root, allows_dotfiles, limits)?)
        });
        join_handle
            .await
            .map_err(|error| CallError::upstream(format!("The file read task failed: {error}.")))?
    }
}

impl Source for Directory {}

pub struct FileAction {
    source: CowStr,
    path: Template,
    is_listing: bool,
}

impl FileAction {
    pub fn new(config: &manifest::File) -> Self {
        let manifest::File { source, path, is_listing } = config;
        Self { source: source.clone(), path: Template::from(path), is_listing: *is_listing }
    }

    /// Returns the inputs that name an existing file, if `path` interpolates exactly one input
    /// unmodified.
    async fn enumerate_inputs(&self, call: &CallContext) -> Result<Vec<JsonObject>, CallError> {
        let names = self.path.list_referenced_names().unwrap_or_default().iter();
        let inputs: Vec<_> = names.filter_map(|name| name.strip_prefix("input.")).collect();
        let (&[name], false) = (&inputs[..], self.is_listing) else {
            return Ok(Vec::new());
        };
        let render_path = |value: &str| {
            self.path.render_text(&call.scope.with_binding("input", json!({name: value})))
        };
        let placeholder_path = render_path("\0")?;
        let Some((prefix, suffix)) = placeholder_path.trim_start_matches("./").split_once('\0')
        else {
            return Ok(Vec::new());
        };
        let (prefix, suffix) = (prefix.to_owned(), suffix.to_owned());
        let directory = call.get_source::<Directory>(&self.source)?;
        let (values, notices) =
            directory.run_blocking(call, move |root| Ok(root.find_files(&prefix, &suffix))).await?;
        call.get_or_init_state::<ListingNotices>().extend(notices);
        let is_unchanged = |value: &String| {
            render_path(value).is_ok_and(|path| path == placeholder_path.replace('\0', value))
        };
        let build_input = |value: String| JsonObject::from_iter([(name.to_owned(), value.into())]);
        Ok(values.into_iter().filter(is_unchanged).map(build_input).collect())
    }
}

impl Action for FileAction {
    fn run<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, Result<ActionOutput, CallError>> {
        Box::pin(async {
            let path = self.path.render_optional(&call.scope)?.unwrap_or_default();
            let task = if self.is_listing {
                ConfinedDirectory::list_directory
            } else {
                ConfinedDirectory::read_file
            };
            let directory = call.get_source::<Directory>(&self.source)?;
            directory.run_blocking(call, move |root| task(&root, &path)).await
        })
    }

    fn list_inputs<'a>(
        &'a self,
        call: &'a CallContext,
    ) -> BoxFuture<'a, Result<Vec<JsonObject>, CallError>> {
        Box::pin(self.enumerate_inputs(call))
    }
}

impl Action for manifest::EmbeddedFile {
    fn run<'a>(&'a self, _call: &'a CallContext) -> BoxFuture<'a, Result<ActionOutput, CallError>> {
        Box::pin(async { Ok(content::decode_file(&self.name, self.bytes.to_vec())) })
    }
}
