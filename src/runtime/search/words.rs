//! Splits text and identifiers into words, and reduces each to its stem.

use std::collections::HashMap;

use rust_stemmers::{Algorithm, Stemmer};

use super::lexicon::{ABBREVIATIONS, SELF_REFERENCES, STOP_WORDS, contains_word};

/// The stem of every word that refers to the caller.
pub const SELF_STEM: &str = "me";

/// Returns whether `character` is kana, Han or Hangul, which are tokenized without spaces.
pub fn is_cjk(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// Splits `text` into lowercase words, at `camelCase` boundaries too, and CJK text into bigrams.
pub fn split_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for token in
        text.split(|character: char| !character.is_alphanumeric()).filter(|token| !token.is_empty())
    {
        if token.bytes().all(|byte| byte.is_ascii_lowercase()) {
            words.push(token.to_owned());
            continue;
        }
        let token: Vec<char> = token.chars().collect();
        let is_same_word = |left_character: &char, right_character: &char| {
            is_cjk(*left_character) == is_cjk(*right_character)
                && !(left_character.is_lowercase() && right_character.is_uppercase())
        };
        for segment in token.chunk_by(is_same_word) {
            let window_length =
                if is_cjk(segment[0]) { segment.len().min(2) } else { segment.len() };
            words.extend(
                segment.windows(window_length).map(|word| String::from_iter(word).to_lowercase()),
            );
        }
    }
    words
}

pub fn is_plural(word: &str) -> bool {
    let is_regular =
        word.ends_with('s') && !["ss", "us", "is"].iter().any(|suffix| word.ends_with(suffix));
    (is_regular && word.len() > 2) || contains_word("people children history", word)
}

/// A stemming cache, since an API repeats the same few thousand words.
#[derive(Default)]
pub struct StemCache(HashMap<String, Vec<String>>);

impl StemCache {
    /// Returns the stems of `word`: none for a stop word, and several for an abbreviation such as
    /// `vm`.
    pub fn get_stems(&mut self, word: &str) -> &[String] {
        if !self.0.contains_key(word) {
            self.0.insert(word.to_owned(), compute_stems(word));
        }
        &self.0[word]
    }

    pub fn stem_text(&mut self, text: &str) -> Vec<String> {
        split_words(text).iter().flat_map(|word| self.get_stems(word).to_vec()).collect()
    }
}

fn compute_stems(word: &str) -> Vec<String> {
    if contains_word(STOP_WORDS, word) {
        return Vec::new();
    }
    if contains_word(SELF_REFERENCES, word) {
        return vec![SELF_STEM.to_owned()];
    }
    let mut entries = ABBREVIATIONS.split(" | ").filter_map(|entry| entry.split_once(' '));
    let entry = entries.find(|(abbreviation, _)| {
        *abbreviation == word || word.strip_suffix('s') == Some(abbreviation)
    });
    entry.map_or(word, |(_, expansion)| expansion).split(' ').map(stem_word).collect()
}

pub fn stem_word(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}
