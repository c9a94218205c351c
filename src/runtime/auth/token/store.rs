//! Persists logins and rotated refresh tokens, across restarts and between processes.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::Token;
use crate::runtime::resolve_absolute_path;

const FORMAT_VERSION: u32 = 1;
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Identifies an entry of the store.
pub struct TokenKey {
    pub token_url: String,
    pub client_id: String,
    /// The configured refresh token, or a login's scopes and `params`. Each value has its own
    /// entry.
    pub grant_id: String,
}

/// The file format, which docs/sign-in.md specifies. Unknown fields are ignored.
#[derive(Serialize, Deserialize)]
pub struct StoredTokens {
    version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access_token: Option<String>,
    /// The renewal time of `access_token`, in seconds since the Unix epoch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<u64>,
}

impl StoredTokens {
    pub fn new(access_token: Option<&Token>, refresh_token: Option<String>) -> Self {
        let lifetime = access_token.and_then(Token::get_remaining_lifetime);
        Self {
            version: FORMAT_VERSION,
            refresh_token,
            access_token: access_token.map(|token| token.value().to_owned()),
            expires_at: lifetime.map(|lifetime| get_unix_time().saturating_add(lifetime).as_secs()),
        }
    }

    /// Returns the stored access token, or `None` if `access_token` is absent or expired.
    pub fn get_access_token(&self) -> Option<Token> {
        let lifetime = match self.expires_at {
            Some(seconds) => Some(Duration::from_secs(seconds).checked_sub(get_unix_time())?),
            None => None,
        };
        Token::new(self.access_token.as_ref()?, lifetime)
    }
}

fn get_unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// An entry and its exclusive lock, held from [`Self::read_tokens`] to [`Self::write_tokens`]
/// so that two processes cannot redeem the same single-use token.
pub struct LockedEntry {
    path: PathBuf,
    _lock: File,
}

impl TokenKey {
    /// Waits until no other process or task holds the entry's lock.
    pub async fn lock_entry(&self) -> io::Result<LockedEntry> {
        let directory = find_state_directory()?.join("tokens");
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        builder.mode(0o700);
        builder
            .recursive(true)
            .create(&directory)
            .map_err(|error| add_path_to_error(&error, &directory))?;
        let path = directory.join(self.compute_hash()).with_extension("json");
        // The token file is replaced on each write, so the lock uses a separate file.
        let lock_path = path.with_extension("lock");
        let lock_file = create_private_file(&lock_path)
            .map_err(|error| add_path_to_error(&error, &lock_path))?;
        loop {
            match lock_file.try_lock() {
                Ok(()) => return Ok(LockedEntry { path, _lock: lock_file }),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL_INTERVAL).await,
                Err(TryLockError::Error(error)) => {
                    return Err(add_path_to_error(&error, &lock_path));
                }
            }
        }
    }

    fn compute_hash(&self) -> String {
        let key = format!("{}\n{}\n{}", self.token_url, self.client_id, self.grant_id);
        digest(&SHA256, key.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl LockedEntry {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads the token file. Returns an empty `StoredTokens` if the file does not exist.
    pub fn read_tokens(&self) -> io::Result<StoredTokens> {
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Ok(StoredTokens::new(None, None));
            }
            result => result?,
        };
        // The parser's message is omitted because it may quote the token.
        match serde_json::from_slice::<StoredTokens>(&bytes) {
            Ok(tokens)
                if tokens.version == FORMAT_VERSION
                    && (tokens.refresh_token.is_some() || tokens.access_token.is_some()) =>
            {
                Ok(tokens)
            }
            _ => Err(io::Error::other(format!(
                "expected a JSON object with `version` {FORMAT_VERSION} and a refresh token or access token"
            ))),
        }
    }

    /// Atomically replaces the token file's contents with `tokens`.
    pub fn write_tokens(&self, tokens: &StoredTokens) -> io::Result<()> {
        let temporary_path = self.path.with_extension("tmp");
        let write_file = || {
            let mut file = create_private_file(&temporary_path)?;
            file.write_all(&serde_json::to_vec(tokens)?)?;
            file.sync_all()?;
            fs::rename(&temporary_path, &self.path)
        };
        write_file().map_err(|error| add_path_to_error(&error, &self.path))
    }
}

fn create_private_file(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.write(true).create(true).truncate(true).open(path)
}

fn add_path_to_error(error: &io::Error, path: &Path) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn find_state_directory() -> io::Result<PathBuf> {
    if let Ok(directory) = std::env::var("MCP_STATE_DIR")
        && !directory.is_empty()
    {
        return resolve_absolute_path(&directory, "MCP_STATE_DIR").map_err(io::Error::other);
    }
    let read_path =
        |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let join_home_directory = |path| Some(std::env::home_dir()?.join(path));
    let base_directory = if cfg!(windows) {
        read_path("LOCALAPPDATA").or_else(|| join_home_directory("AppData/Local"))
    } else if cfg!(target_os = "macos") {
        join_home_directory("Library/Application Support")
    } else {
        read_path("XDG_STATE_HOME").or_else(|| join_home_directory(".local/state"))
    };
    let directory = base_directory.map(|directory| directory.join("mcpgen"));
    directory.ok_or_else(|| {
        io::Error::other("MCP_STATE_DIR is not set, and the user has no home directory")
    })
}
