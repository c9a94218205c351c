//! Validates server, tool, input and prompt names for Cargo, npm and MCP clients.

use std::{collections::HashSet, sync::LazyLock};

use heck::{ToKebabCase, ToSnakeCase};

use super::{ParseContext, syntax::Span};
use crate::import::names::{MAX_ARGUMENT_NAME_LENGTH, MAX_QUALIFIED_NAME_LENGTH};

const MAX_SERVER_NAME_LENGTH: usize = 50;
/// Cargo's output directory names and Windows device names, which are invalid binary names.
const RESERVED_NAMES: &str = "build deps examples incremental con prn aux nul";
/// Common verbs. A tool name is accepted if a verb precedes its last word.
const VERBS: &str = "\
    accept access ack acknowledge add adjust alter answer append apply approve archive ask \
    assign attach audit ban block book bring browse build buy call cancel capture change charge \
    check choose classify clean clear clone close collect combine comment commit compare compile \
    complete compose compress compute configure confirm connect convert copy count crawl create \
    debug decline decode decrement decrypt define delete deliver deploy describe destroy detach \
    detect diff disable disconnect discover dismiss divide document download draft drain draw \
    drop dump echo edit embed enable encode encrypt end enqueue ensure enter exec execute expand \
    explain export extract fetch fill filter find finish fix flush follow forget fork format \
    forward gather get give grant greet grep hash hide implement import increment index insert \
    inspect install invite invoke join kill label launch leave link lint list load lock log \
    login logout look lookup make map mark match measure mention merge mirror modify monitor \
    mount move multiply mute offer open order parse partition patch pause pay pick pin ping \
    place plan play plot poll post predict prepare preview print probe process promote provision \
    prune publish pull purge push put query queue rank react read reboot rebuild recall receive \
    recommend record recover redeploy refresh refund register reject release reload remember \
    remind remove rename render renew reopen repeat replace reply report request rerun reserve \
    reset resize resolve restart restore resume retrieve retry return reverse revert review \
    revoke roll rollback run save say scale scan schedule scrape search select sell send set \
    share ship show sign sleep snooze solve sort split star start stop store stream submit \
    subscribe subtract suggest sum suspend switch sync tag tail take tell test toggle trace \
    track transcribe transfer transform transition triage trigger try turn undo uninstall unlock \
    unsubscribe update upgrade upload upsert use view void vote wait watch write";
/// Common nouns and generic words, which cannot be the verb of a tool name.
const COMMON_NOUNS: &str = "\
    account api app article calendar channel chat city config current customer data database db \
    do doc email event file handle health helper info invoice issue item job main message misc \
    my new note page person pod price product project repo result sql status stock stuff system \
    table task team thing ticket time tool user util";
const NOUN_SUFFIXES: [&str; 8] = ["tion", "sion", "ment", "ness", "ity", "ing", "er", "s"];

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|character: char| !character.is_ascii_digit())
        && is_alphanumeric_with_extra_chars(name, "_")
}

/// Returns whether `name` is non-empty and contains only ASCII letters, digits and `extra_chars`.
pub fn is_alphanumeric_with_extra_chars(name: &str, extra_chars: &str) -> bool {
    !name.is_empty()
        && name
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || extra_chars.contains(character))
}

/// Validates `name` as a crate, binary and npm package name. The error is a hint.
pub fn check_server_name(name: &str) -> Result<(), String> {
    let is_valid = |name: &str| {
        is_alphanumeric_with_extra_chars(name, "-_")
            && name.starts_with(|character: char| character.is_ascii_lowercase())
            && name == name.to_lowercase()
    };
    let is_device_name =
        name.len() == 4 && matches!(name.trim_end_matches(char::is_numeric), "com" | "lpt");
    if !is_valid(name) {
        let example = Some(name.to_kebab_case()).filter(|name| is_valid(name));
        let example = example.as_deref().unwrap_or("deploy-status");
        Err(format!("start with a letter, and use only a-z, 0-9, `-` and `_`, as in `{example}`"))
    } else if is_device_name || RESERVED_NAMES.split(' ').any(|reserved_name| reserved_name == name)
    {
        Err(format!("the name is reserved by Cargo or Windows; try `{name}-mcp`"))
    } else if name.len() > MAX_SERVER_NAME_LENGTH {
        Err(format!(
            "use at most {MAX_SERVER_NAME_LENGTH} characters, because clients prefix each tool name with the server name"
        ))
    } else {
        Ok(())
    }
}

pub fn check_tool_name(context: &mut ParseContext, name: &str, span: &Span) {
    let combined_length = context.manifest.name.len() + name.len();
    if !is_alphanumeric_with_extra_chars(name, "_-") {
        report_invalid_name(context, "tool", name, span, "letters, digits, `_` and `-`");
    } else if combined_length > MAX_QUALIFIED_NAME_LENGTH {
        let message = format!(
            "tool name `{name}` and the server name total {combined_length} characters, which exceeds Cursor's limit of {MAX_QUALIFIED_NAME_LENGTH}"
        );
        context.report_error(
            span,
            message,
            format!(
                "shorten the tool name or the server name by {}",
                combined_length - MAX_QUALIFIED_NAME_LENGTH
            ),
        );
    } else if !is_verb_and_noun(name) {
        let hint = "models select tools by name: use a verb and a noun, as in `get_weather` or `create_issue`";
        context.report_warning(span, format!("tool name `{name}` is not a verb and a noun"), hint);
    }
}

/// Validates an input `name`. Anthropic's API rejects the whole request if any input name is
/// invalid.
pub fn check_input_name(context: &mut ParseContext, name: &str, span: &Span) {
    if !is_alphanumeric_with_extra_chars(name, "_-.") || name.len() > MAX_ARGUMENT_NAME_LENGTH {
        report_invalid_name(
            context,
            "input",
            name,
            span,
            "up to 64 letters, digits, `_`, `-` and `.`",
        );
    }
}

/// Validates a prompt `name`. Clients use the name as a command, and split commands at spaces.
pub fn check_prompt_name(context: &mut ParseContext, name: &str, span: &Span) {
    if name.is_empty()
        || name.contains(|character: char| character.is_whitespace() || character.is_control())
    {
        report_invalid_name(context, "prompt", name, span, "no spaces");
    }
}

fn report_invalid_name(
    context: &mut ParseContext,
    item_kind: &str,
    name: &str,
    span: &Span,
    rule: &str,
) {
    let suggested_name = Some(name.to_snake_case()).filter(|corrected_name| {
        is_alphanumeric_with_extra_chars(corrected_name, "_") && corrected_name != name
    });
    let example = suggested_name
        .map(|suggested_name| format!(", as in `{suggested_name}`"))
        .unwrap_or_default();
    context.report_error(
        span,
        format!("invalid {item_kind} name `{name}`: MCP clients reject it"),
        format!("use {rule}{example}"),
    );
}

/// `VERBS` is not exhaustive, so `name` is rejected only if it is a single word or starts with a
/// noun.
fn is_verb_and_noun(name: &str) -> bool {
    static VERB_SET: LazyLock<HashSet<&str>> = LazyLock::new(|| VERBS.split(' ').collect());
    let is_verb = |word: &str| {
        let mut stems =
            ["", "re", "un", "de", "pre"].iter().filter_map(|prefix| word.strip_prefix(prefix));
        stems.any(|stem| VERB_SET.contains(stem))
    };
    let is_noun = |word: &str| {
        COMMON_NOUNS.split(' ').any(|noun| noun == word)
            || (NOUN_SUFFIXES.iter().any(|suffix| word.ends_with(suffix)) && !word.ends_with("ss"))
    };
    let name = name.to_snake_case();
    let words: Vec<_> = name.split('_').collect();
    let Some((_, leading_words @ [first_word, ..])) = words.split_last() else { return false };
    // The verb may follow a prefix, as in `users_list_all`.
    leading_words.iter().any(|word| is_verb(word)) || !is_noun(first_word)
}
