//! Detail levels for advertised schemas. Descriptions are removed first, then nested fields.

/// The schema size above which Codex strips parts of a schema.
const SOFT_SIZE_LIMIT: usize = 5_000;
/// The size limit for schema structure. It exceeds `SOFT_SIZE_LIMIT` because a model cannot infer
/// an omitted field.
const STRUCTURE_SIZE_LIMIT: usize = 12_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DetailLevel {
    /// The size limit in bytes, above which serialization stops.
    pub max_size: usize,
    /// The maximum object nesting depth at which optional properties are included.
    pub max_depth: usize,
    /// The maximum description length for an argument, and for a nested schema.
    pub max_description_lengths: [usize; 2],
    /// The maximum number of enum values for an optional value.
    pub max_enum_length: usize,
}

/// The levels, most detailed first. The first level with output within `max_size` is advertised.
pub const DETAIL_LEVELS: [DetailLevel; 10] = [
    DetailLevel {
        max_size: SOFT_SIZE_LIMIT,
        max_depth: 8,
        max_description_lengths: [1_000, 500],
        max_enum_length: 200,
    },
    DetailLevel {
        max_size: SOFT_SIZE_LIMIT,
        max_depth: 8,
        max_description_lengths: [400, 160],
        max_enum_length: 100,
    },
    DetailLevel {
        max_size: SOFT_SIZE_LIMIT,
        max_depth: 8,
        max_description_lengths: [240, 80],
        max_enum_length: 100,
    },
    DetailLevel {
        max_size: STRUCTURE_SIZE_LIMIT,
        max_depth: 8,
        max_description_lengths: [200, 0],
        max_enum_length: 60,
    },
    DetailLevel {
        max_size: STRUCTURE_SIZE_LIMIT,
        max_depth: 3,
        max_description_lengths: [160, 0],
        max_enum_length: 40,
    },
    DetailLevel {
        max_size: STRUCTURE_SIZE_LIMIT,
        max_depth: 2,
        max_description_lengths: [120, 0],
        max_enum_length: 40,
    },
    DetailLevel {
        max_size: STRUCTURE_SIZE_LIMIT,
        max_depth: 1,
        max_description_lengths: [120, 0],
        max_enum_length: 20,
    },
    DetailLevel {
        max_size: 2 * STRUCTURE_SIZE_LIMIT,
        max_depth: 0,
        max_description_lengths: [80, 0],
        max_enum_length: 20,
    },
    DetailLevel {
        max_size: 5 * STRUCTURE_SIZE_LIMIT,
        max_depth: 0,
        max_description_lengths: [0, 0],
        max_enum_length: 20,
    },
    MINIMAL_DETAIL,
];

/// The level that advertises only the type of each argument, with no size limit.
pub const MINIMAL_DETAIL: DetailLevel = DetailLevel {
    max_size: usize::MAX,
    max_depth: 0,
    max_description_lengths: [0, 0],
    max_enum_length: 0,
};
