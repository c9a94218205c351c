//! The kind of an operation, or the kind that a query requests.

use super::lexicon::{self as words, contains_word};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OperationKind {
    Read,
    List,
    Create,
    Update,
    Delete,
    /// A write with a specific verb, such as "merge".
    Other,
}

impl OperationKind {
    /// Classifies a generic verb, such as "get" or "create".
    pub fn from_generic_verb(word: &str) -> Option<Self> {
        let verb_lists = [
            (words::READ_VERBS, Self::Read),
            (words::LIST_VERBS, Self::List),
            (words::CREATE_VERBS, Self::Create),
            (words::UPDATE_VERBS, Self::Update),
            (words::DELETE_VERBS, Self::Delete),
        ];
        verb_lists.into_iter().find(|(verbs, _)| contains_word(verbs, word)).map(|(_, kind)| kind)
    }

    /// Classifies a specific verb that also implies a kind, such as "upload".
    pub fn from_specific_verb(word: &str) -> Option<Self> {
        let verb_lists = [
            (words::SPECIFIC_READ_VERBS, Self::Read),
            (words::SPECIFIC_CREATE_VERBS, Self::Create),
            (words::SPECIFIC_UPDATE_VERBS, Self::Update),
            (words::SPECIFIC_DELETE_VERBS, Self::Delete),
        ];
        verb_lists.into_iter().find(|(verbs, _)| contains_word(verbs, word)).map(|(_, kind)| kind)
    }

    pub fn from_cjk_verb(word: &str) -> Option<Self> {
        let verb_lists = [
            (words::CJK_READ_VERBS, Self::Read),
            (words::CJK_LIST_VERBS, Self::List),
            (words::CJK_CREATE_VERBS, Self::Create),
            (words::CJK_UPDATE_VERBS, Self::Update),
            (words::CJK_DELETE_VERBS, Self::Delete),
        ];
        verb_lists.into_iter().find(|(verbs, _)| contains_word(verbs, word)).map(|(_, kind)| kind)
    }

    pub fn is_read(self) -> bool {
        matches!(self, Self::Read | Self::List)
    }

    /// Scores how well an operation of kind `candidate_kind` matches this kind, from 0 to 1.
    pub fn score_match(self, candidate_kind: Self) -> f32 {
        match (self, candidate_kind) {
            _ if self == candidate_kind => 1.0,
            _ if self.is_read() && candidate_kind.is_read() => 0.75,
            _ if self.is_read() || candidate_kind.is_read() => 0.15,
            (Self::Other, Self::Create | Self::Update) => 0.9,
            (_, Self::Other) => 0.6,
            (Self::Create | Self::Update, Self::Create | Self::Update) => 0.55,
            (Self::Other, _) => 0.4,
            _ => 0.15,
        }
    }
}
