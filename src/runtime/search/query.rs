//! Parses a search query into an operation kind and weighted terms.

use super::kind::OperationKind;
use super::lexicon::{
    DETERMINERS, OTHER_VERBS, PERSON_NOUNS, PHRASES, SELF_REFERENCES, STOP_WORDS, contains_word,
};
use super::words::{SELF_STEM, StemCache, is_cjk, is_plural, split_words, stem_word};

const PREAMBLE_WORDS: &str = "please i we want need would like to how do can you help";
const PREPOSITIONS: &str = "on to for with in into from";
const QUOTATION_MARKS: [char; 7] = ['"', '\'', '`', '“', '”', '‘', '’'];
const MAX_CLAUSE_COUNT: usize = 6;

// Term weights by role in the query.
const GENERIC_VERB_WEIGHT: f32 = 0.25;
const PRONOUN_WEIGHT: f32 = 0.4;
const PROPER_NAME_WEIGHT: f32 = 0.45;
const SELF_REFERENCE_WEIGHT: f32 = 0.7;

pub struct SearchQuery {
    pub kind: Option<OperationKind>,
    pub terms: Vec<QueryTerm>,
    /// Whether the query contains a quoted or capitalized name.
    pub has_proper_names: bool,
}

#[derive(Clone)]
pub struct QueryTerm {
    /// Alternative stems. The first is the stem of the word in the query.
    pub stems: Vec<String>,
    pub weight: f32,
    /// Whether the term may name the operation's object.
    pub is_object: bool,
}

impl SearchQuery {
    /// `is_indexed` returns whether the index contains a stem.
    pub fn parse(text: &str, is_indexed: impl Fn(&str) -> bool) -> Self {
        let (text_without_names, names) = extract_proper_names(text);
        let mut words = join_phrases(split_words(&text_without_names), &is_indexed);
        // A preamble such as "How do I" or "I want to" precedes the verb. "How many" and "do I" are
        // not preambles.
        let preamble_length =
            words.iter().take_while(|word| contains_word(PREAMBLE_WORDS, word)).count();
        if words[..preamble_length]
            .last()
            .is_some_and(|word| contains_word("please to you i", word))
            && words[0] != "do"
        {
            words.drain(..preamble_length);
        }
        let first_word = words.first().map_or("", String::as_str);
        let verb = classify_leading_verb(&words);
        let object_index = find_object_index(&words, usize::from(verb.is_some()));
        let cjk_verbs = words.iter().filter_map(|word| OperationKind::from_cjk_verb(word));
        let is_list_query = first_word == "who"
            || object_index.is_some_and(|index| is_plural(&words[index]))
            || words.iter().take(3).any(|word| contains_word("all every which", word));
        let kind = match verb.or_else(|| cjk_verbs.min_by_key(|kind| *kind == OperationKind::Read))
        {
            None if text.contains(is_cjk) => None,
            None | Some(OperationKind::Read) if is_list_query => Some(OperationKind::List),
            kind => kind.or(Some(OperationKind::Read)),
        };

        let (mut stem_cache, mut terms) = (StemCache::default(), Vec::<QueryTerm>::new());
        for (index, word) in words.iter().enumerate() {
            let is_verb = index == 0 && verb.is_some();
            let is_generic = OperationKind::from_cjk_verb(word).is_some()
                || ((is_verb || word == "new") && OperationKind::from_generic_verb(word).is_some());
            if contains_word("who someone somebody", word) {
                let person_stems = PERSON_NOUNS.split(' ').map(stem_word).collect();
                terms.push(QueryTerm {
                    stems: person_stems,
                    weight: PRONOUN_WEIGHT,
                    is_object: word == "who",
                });
                continue;
            }
            // If the index has no "unfollow", the word is matched as a delete operation on
            // "follow".
            let base_verb =
                word.strip_prefix("un").filter(|_| is_verb && !is_indexed(&stem_word(word)));
            for stem in stem_cache.get_stems(base_verb.unwrap_or(word)) {
                if terms.iter().any(|term| term.stems == [stem.as_str()]) {
                    continue;
                }
                let weight = match stem.as_str() {
                    _ if is_generic => GENERIC_VERB_WEIGHT,
                    SELF_STEM => SELF_REFERENCE_WEIGHT,
                    _ => 1.0,
                };
                // In "comment on an issue", the verb names the created object.
                let is_object = object_index == Some(index) || (is_verb && !is_generic);
                terms.push(QueryTerm { stems: vec![stem.clone()], weight, is_object });
            }
        }
        // A quoted or capitalized name is usually a value, but may name an API feature.
        for stem in names.iter().flat_map(|name| stem_cache.stem_text(name)) {
            if terms.iter().all(|term| term.stems != [stem.as_str()]) {
                terms.push(QueryTerm {
                    stems: vec![stem],
                    weight: PROPER_NAME_WEIGHT,
                    is_object: false,
                });
            }
        }
        Self { kind, terms, has_proper_names: !names.is_empty() }
    }

    pub fn contains_stem(&self, stem: &str) -> bool {
        self.terms.iter().any(|term| term.stems == [stem])
    }
}

/// Iterates over the whitespace-separated tokens, each with whether it is inside quotation marks.
fn iter_tokens(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let mut is_in_quotes = false;
    text.split_whitespace().map(move |token| {
        let is_quoted = is_in_quotes || token.starts_with(QUOTATION_MARKS);
        let closes_quote =
            token.trim_end_matches(['.', ',', ';', '?', '!']).ends_with(QUOTATION_MARKS);
        is_in_quotes = is_quoted && !closes_quote;
        (token, is_quoted)
    })
}

/// Returns `text` without its quoted and capitalized words, and the list of removed words.
fn extract_proper_names(text: &str) -> (String, Vec<&str>) {
    let (mut words, mut names, mut starts_sentence) = (Vec::new(), Vec::new(), true);
    for (token, is_quoted) in iter_tokens(text) {
        let is_capitalized = token.starts_with(char::is_uppercase)
            && token.chars().nth(1).is_some_and(char::is_lowercase);
        let is_proper_name = is_quoted || (is_capitalized && !starts_sentence);
        if is_proper_name { &mut names } else { &mut words }.push(token);
        starts_sentence = token.ends_with(['.', '?', '!']);
    }
    (words.join(" "), names)
}

/// Splits `text` at conjunctions and punctuation outside quotation marks.
pub fn split_clauses(text: &str) -> Vec<String> {
    let mut clauses = vec![Vec::new()];
    for (token, is_quoted) in iter_tokens(text) {
        let is_conjunction = !is_quoted && contains_word("and then also", &token.to_lowercase());
        if let Some(clause) = clauses.last_mut().filter(|_| !is_conjunction) {
            clause.push(token);
        }
        if is_conjunction || (!is_quoted && token.ends_with([',', ';', '.', '?'])) {
            clauses.push(Vec::new());
        }
    }
    clauses
        .iter()
        .filter(|clause| clause.len() > 1)
        .take(MAX_CLAUSE_COUNT)
        .map(|clause| clause.join(" "))
        .collect()
}

/// Joins phrases such as "turn off" and "web hook" into one word. "stop following" is joined only
/// if the index contains "unfollow".
fn join_phrases(words: Vec<String>, is_indexed: &impl Fn(&str) -> bool) -> Vec<String> {
    let find_phrase = |first_word: &str, second_word: &str| {
        let phrase_prefix = format!("{first_word}-{second_word} ");
        PHRASES.split(" | ").find_map(|entry| entry.strip_prefix(&phrase_prefix)).map(str::to_owned)
    };
    let mut joined_words: Vec<String> = Vec::new();
    for word in words {
        let Some(previous_word) = joined_words.last_mut() else {
            joined_words.push(word);
            continue;
        };
        let is_negated = contains_word("stop quit", previous_word) && word.ends_with("ing");
        let compound_word =
            format!("{}{word}", if is_negated { "un" } else { previous_word.as_str() });
        let is_content_word = |word: &str| {
            !contains_word(STOP_WORDS, word) && OperationKind::from_generic_verb(word).is_none()
        };
        let is_prefix = is_negated || contains_word("re un sub pre web e", previous_word);
        match find_phrase(previous_word, &word) {
            Some(replacement) => *previous_word = replacement,
            None if is_prefix
                && is_content_word(&word)
                && is_indexed(&stem_word(&compound_word)) =>
            {
                *previous_word = compound_word
            }
            None => joined_words.push(word),
        }
    }
    // The particle of a phrasal verb may be the last word, as in "turn the alarm off".
    if let [first_word, .., last_word] = &joined_words[..] {
        let repeated_verb = (last_word == "again").then(|| format!("re{first_word}"));
        if let Some(verb) = find_phrase(first_word, last_word)
            .or(repeated_verb.filter(|verb| is_indexed(&stem_word(verb))))
        {
            joined_words.pop();
            joined_words[0] = verb;
        }
    }
    joined_words
}

/// Returns the operation kind of the first of `words`, or `None` if that word is not a verb.
fn classify_leading_verb(words: &[String]) -> Option<OperationKind> {
    let (first_word, remaining_words) = words.split_first()?;
    if contains_word(STOP_WORDS, first_word) || contains_word(SELF_REFERENCES, first_word) {
        return None;
    }
    let next_word = remaining_words.first().map_or("", String::as_str);
    let has_object = contains_word(DETERMINERS, next_word)
        || (contains_word(PREPOSITIONS, next_word) && !is_plural(first_word));
    match OperationKind::from_generic_verb(first_word)
        .or_else(|| OperationKind::from_specific_verb(first_word))
    {
        // A query such as "make it private" updates an existing entity.
        Some(OperationKind::Create) if first_word == "make" && ends_with_state(remaining_words) => {
            Some(OperationKind::Update)
        }
        // "Open issues" and "log entries" are noun phrases.
        Some(_)
            if contains_word("open log file report comment request", first_word)
                && is_plural(next_word) =>
        {
            None
        }
        Some(kind) => Some(kind),
        None if first_word.starts_with("un") && !first_word.ends_with("ed") && has_object => {
            Some(OperationKind::Delete)
        }
        None if has_object || next_word == "and" || contains_word(OTHER_VERBS, first_word) => {
            Some(OperationKind::Other)
        }
        None => None,
    }
}

fn ends_with_state(words: &[String]) -> bool {
    words.last().is_some_and(|last_word| {
        contains_word("private public visible hidden active default", last_word)
    })
}

/// Returns the index of the last word of the first noun phrase at or after `start_index`.
fn find_object_index(words: &[String], start_index: usize) -> Option<usize> {
    let is_noun = |index: &usize| {
        let word = &words[*index];
        !contains_word(STOP_WORDS, word)
            && !contains_word(DETERMINERS, word)
            && !contains_word(SELF_REFERENCES, word)
    };
    let phrase_start_index = (start_index..words.len()).find(is_noun)?;
    // The phrase continues past a possessive `s`.
    let phrase_indices = (phrase_start_index..words.len())
        .take_while(|index| is_noun(index) || words[*index] == "s");
    // A participle, or a word after a plural, is a trailing modifier and ends the noun phrase.
    let is_trailing = |index: &usize| {
        *index > phrase_start_index
            && (words[*index].ends_with("ed") || is_plural(&words[*index - 1]))
    };
    phrase_indices.take_while(|index| !is_trailing(index)).filter(is_noun).last()
}
