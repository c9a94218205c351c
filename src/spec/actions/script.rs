//! Detects the command arguments that the program would execute, as a script or as a program name.

/// How a program would execute an argument.
pub enum ExecutionMode {
    Script,
    Program,
}

/// The letters of short options, and the names of long options.
type OptionSet = (&'static str, &'static [&'static str]);

struct Interpreter {
    names: &'static [&'static str],
    /// Options whose value is a script or a script's name.
    code_options: OptionSet,
    /// Other options that take a value.
    value_options: OptionSet,
    style: ArgumentStyle,
}

#[derive(PartialEq)]
enum ArgumentStyle {
    /// `-c` takes no value, and makes the first operand the script.
    Shell,
    /// Every argument after the script is passed to the script.
    SingleScript,
    /// Options end at the first operand.
    OptionsFirst,
    /// Options may follow operands.
    Permuted,
}

const INTERPRETERS: &[Interpreter] = &[
    Interpreter {
        names: &["sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "csh", "tcsh"],
        code_options: ("", &[]),
        value_options: ("oO", &["rcfile", "init-file"]),
        style: ArgumentStyle::Shell,
    },
    Interpreter {
        names: &["python", "pypy", "py"],
        code_options: ("cm", &[]),
        value_options: ("WX", &[]),
        style: ArgumentStyle::SingleScript,
    },
    define_interpreter(&["fish"], ("cC", &["command", "init-command"]), ("", &[])),
    define_interpreter(
        &["node", "nodejs", "bun", "tsx"],
        ("ep", &["eval", "print"]),
        ("rC", &["require", "import", "input-type", "loader", "conditions", "env-file"]),
    ),
    define_interpreter(&["perl"], ("eE", &[]), ("IMm", &[])),
    define_interpreter(&["ruby"], ("e", &[]), ("IrCE", &[])),
    define_interpreter(&["php"], ("rfBRE", &["run", "file"]), ("dc", &[])),
    define_interpreter(
        &["lua", "luajit", "osascript", "rscript", "julia"],
        ("e", &["eval"]),
        ("l", &[]),
    ),
    define_interpreter(
        &["awk", "gawk", "mawk", "nawk"],
        ("ef", &["source", "file"]),
        ("Fv", &["field-separator", "assign"]),
    ),
    Interpreter {
        names: &["sed", "gsed"],
        code_options: ("ef", &["expression", "file"]),
        value_options: ("l", &[]),
        style: ArgumentStyle::Permuted,
    },
    Interpreter {
        names: &["su", "runuser"],
        code_options: ("c", &["command"]),
        value_options: ("sgGu", &[]),
        style: ArgumentStyle::Permuted,
    },
];

const fn define_interpreter(
    names: &'static [&'static str],
    code_options: OptionSet,
    value_options: OptionSet,
) -> Interpreter {
    Interpreter { names, code_options, value_options, style: ArgumentStyle::OptionsFirst }
}

/// Programs that launch another program, with their value options and operand count.
const LAUNCHERS: &[(&[&str], OptionSet, usize)] = &[
    (&["env"], ("uC", &["unset", "chdir"]), 0),
    (&["sudo", "doas"], ("ugCDhpRTU", &["user", "group", "chdir"]), 0),
    (&["nohup", "setsid", "busybox", "exec", "command", "npx", "uvx"], ("", &[]), 0),
    (&["nice", "ionice"], ("nc", &["adjustment"]), 0),
    (&["time", "stdbuf"], ("fioe", &[]), 0),
    (&["xargs"], ("adEILnPs", &[]), 0),
    (&["timeout"], ("ks", &["signal", "kill-after"]), 1),
    (&["chroot", "flock", "taskset"], ("w", &[]), 1),
    (&["watch"], ("n", &["interval"]), 0),
    (&["ssh"], ("BbcDEeFIiJLlmOopQRSWw", &[]), 1),
];
/// These launchers join their arguments and pass the result to a shell.
const SHELL_LAUNCHERS: [&str; 2] = ["ssh", "watch"];

/// `preceding_words` starts with the program, and `prefix` is the argument's text before its first
/// tag.
pub fn classify_argument(preceding_words: &[&str], prefix: &str) -> Option<ExecutionMode> {
    let mut program_index = 0;
    while let Some(name) =
        preceding_words.get(program_index).map(|word| normalize_program_name(word))
        && let Some((_, value_options, operand_count)) =
            LAUNCHERS.iter().find(|(names, ..)| names.contains(&&*name))
    {
        let arguments = &preceding_words[program_index + 1..];
        let iter_words = || arguments.iter().copied().chain([prefix]);
        // The index of the launched program, counting this argument as the last word.
        let index = find_launched_program(iter_words(), *value_options, *operand_count);
        let is_split_option = |word| {
            parse_option(word, ("S", &["split-string"]), *value_options)
                .is_some_and(|candidate| candidate.is_code)
        };
        if name == "env" && iter_words().take(index.unwrap_or(usize::MAX)).any(is_split_option) {
            return Some(ExecutionMode::Script);
        }
        let index = index?;
        if SHELL_LAUNCHERS.contains(&&*name) {
            return Some(ExecutionMode::Script);
        } else if index == arguments.len() {
            return Some(ExecutionMode::Program);
        }
        program_index += index + 1;
    }
    // An interpreter may also follow an unknown launcher, as in `docker exec`.
    let is_script = |index: usize| {
        is_script(
            preceding_words[index],
            &preceding_words[index + 1..],
            prefix,
            index == program_index,
        )
    };
    if matches!(preceding_words, [.., "-exec" | "-execdir"]) {
        return Some(ExecutionMode::Program);
    }
    (program_index..preceding_words.len()).any(is_script).then_some(ExecutionMode::Script)
}

fn normalize_program_name(word: &str) -> String {
    let file = word.rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
    let stem = [".exe", ".cmd", ".bat"].iter().find_map(|extension| file.strip_suffix(extension));
    stem.unwrap_or(&file)
        .trim_end_matches(|character: char| character.is_numeric() || character == '.')
        .to_owned()
}

/// An option that takes a value.
struct ValueOption {
    is_code: bool,
    /// Whether the value is the next argument, instead of being attached to the option.
    takes_next_argument: bool,
}

/// Parses the option `word`. Returns `None` unless the option is in `code_options` or
/// `value_options`.
fn parse_option(
    word: &str,
    code_options: OptionSet,
    value_options: OptionSet,
) -> Option<ValueOption> {
    let ((code_letters, code_names), (letters, names)) = (code_options, value_options);
    if let Some(long_option) = word.strip_prefix("--") {
        let name = long_option.split('=').next().unwrap_or_default();
        let is_code = code_names.contains(&name);
        return (is_code || names.contains(&name))
            .then_some(ValueOption { is_code, takes_next_argument: name == long_option });
    }
    let short_options = word.strip_prefix(['-', '+'])?;
    let index =
        short_options.find(|letter| code_letters.contains(letter) || letters.contains(letter))?;
    let is_code = code_letters.contains(&short_options[index..=index]);
    // Node's `-pe` is two options with one value.
    let remaining_options = short_options[index + 1..]
        .trim_start_matches(|letter| is_code && code_letters.contains(letter));
    Some(ValueOption { is_code, takes_next_argument: remaining_options.is_empty() })
}

/// Returns the index of the program among a launcher's arguments.
fn find_launched_program<'a>(
    words: impl Iterator<Item = &'a str>,
    value_options: OptionSet,
    mut operand_count: usize,
) -> Option<usize> {
    let mut words = words.enumerate();
    while let Some((index, word)) = words.next() {
        if word.starts_with('-') {
            if parse_option(word, ("", &[]), value_options)
                .is_some_and(|candidate| candidate.takes_next_argument)
            {
                words.next();
            }
        } else if operand_count > 0 {
            operand_count -= 1;
        } else if !word.contains('=') {
            return Some(index);
        }
    }
    None
}

/// Returns whether the program `word` would execute the argument that starts with `prefix`. If
/// `is_program` is false, `word` may be an operand, as in `kubectl get node`.
fn is_script(word: &str, arguments: &[&str], prefix: &str, is_program: bool) -> bool {
    let name = normalize_program_name(word);
    let has_option = |options: &[&str]| {
        arguments.iter().chain([&prefix]).any(|word| options.contains(&&*word.to_lowercase()))
    };
    match &*name {
        "cmd" => has_option(&["/c", "/k", "/r"]),
        "powershell" | "pwsh" => {
            let runs_file = arguments.iter().any(|word| word.to_lowercase().ends_with(".ps1"))
                && (name == "pwsh" || has_option(&["-file", "-f"]));
            has_option(&["-c", "/c", "-command"]) || (is_program && !runs_file)
        }
        "mysql" | "mariadb" | "mysqlsh" | "mycli" => {
            MYSQL_CLIENT.is_script_argument(arguments, prefix)
        }
        "psql" | "pgcli" => PSQL_CLIENT.is_script_argument(arguments, prefix),
        "sqlite" | "duckdb" => is_sqlite_script(arguments),
        "deno" => {
            matches!(arguments, ["eval" | "run", rest @ ..] if rest.iter().all(|word| word.starts_with('-')))
        }
        name => INTERPRETERS
            .iter()
            .find(|candidate| candidate.names.contains(&name))
            .is_some_and(|candidate| candidate.is_script_argument(arguments, prefix, is_program)),
    }
}

/// A database client whose SQL comes from options. Its meta-commands can also start a shell.
struct DatabaseClient {
    code_options: OptionSet,
    /// The letters of the other short options that take an attached value.
    value_letters: &'static str,
}

const MYSQL_CLIENT: DatabaseClient = DatabaseClient {
    code_options: ("e", &["execute", "init-command", "init-command-add", "pager", "delimiter"]),
    value_letters: "DhPpSu#",
};
/// The options of `psql`. `--output` is a code option because it accepts `|command`.
const PSQL_CLIENT: DatabaseClient = DatabaseClient {
    code_options: ("cfo", &["command", "file", "output"]),
    value_letters: "dFhLPpRTUv",
};

impl DatabaseClient {
    fn is_script_argument(&self, arguments: &[&str], prefix: &str) -> bool {
        let previous_option = arguments.last().and_then(|word| self.parse_code_option(word));
        previous_option == Some("") || self.parse_code_option(prefix).is_some()
    }

    /// If `word` is a code option, returns the suffix of `word` after the option name.
    fn parse_code_option<'a>(&self, word: &'a str) -> Option<&'a str> {
        let (code_letters, code_names) = self.code_options;
        if let Some(long_option) = word.strip_prefix("--") {
            let (name, value) =
                long_option.split_at(long_option.find('=').unwrap_or(long_option.len()));
            // The clients accept abbreviations, and MySQL also accepts `_`, `loose-` and upper
            // case.
            let name = name.replace('_', "-").to_lowercase();
            let name = name.trim_start_matches("loose-");
            let is_code =
                !name.is_empty() && code_names.iter().any(|code_name| code_name.starts_with(name));
            return is_code.then_some(value);
        }
        let letters = word.strip_prefix('-')?;
        let index = letters.find(|character| {
            code_letters.contains(character) || self.value_letters.contains(character)
        })?;
        code_letters.contains(&letters[index..=index]).then(|| &letters[index + 1..])
    }
}

/// In SQLite's shell, every operand after the database's path is SQL or a dot-command.
fn is_sqlite_script(arguments: &[&str]) -> bool {
    let mut words = arguments.iter();
    let mut has_database = false;
    while let Some(word) = words.next() {
        let Some(option) = word.strip_prefix('-') else {
            has_database = true;
            continue;
        };
        let (value_count, is_code) = match option.trim_start_matches('-') {
            "cmd" | "init" | "c" | "s" | "f" => (1, true),
            "escape" | "heap" | "maxsize" | "mmap" | "newline" | "nonce" | "nullvalue"
            | "separator" | "vfs" => (1, false),
            "lookaside" | "pagecache" => (2, false),
            _ => continue,
        };
        if words.nth(value_count - 1).is_none() {
            return is_code;
        }
    }
    has_database
}

impl Interpreter {
    fn is_script_argument(&self, arguments: &[&str], prefix: &str, is_program: bool) -> bool {
        let (mut expects_script, mut is_after_end_of_options) = (is_program, false);
        let mut words = arguments.iter();
        while let Some(word) = words.next() {
            if is_after_end_of_options || !word.starts_with(['-', '+']) {
                if self.style != ArgumentStyle::Permuted {
                    return false;
                }
                expects_script = false;
                continue;
            }
            is_after_end_of_options = *word == "--";
            expects_script |=
                self.style == ArgumentStyle::Shell && !word.starts_with("--") && word.contains('c');
            let Some(ValueOption { is_code, takes_next_argument: takes_next }) =
                parse_option(word, self.code_options, self.value_options)
            else {
                continue;
            };
            // Node's `-p` may be followed by `-e`.
            let is_followed_by_option = is_code && words.as_slice().first() == Some(&"-e");
            if takes_next && !is_followed_by_option && words.next().is_none() {
                return is_code;
            }
            if is_code && self.style == ArgumentStyle::SingleScript {
                return false;
            }
            expects_script &= !is_code;
        }
        if !is_after_end_of_options && prefix.starts_with('-') {
            return parse_option(prefix, self.code_options, self.value_options)
                .is_some_and(|candidate| candidate.is_code);
        }
        expects_script
    }
}
