//! `now()` and `uuid()`, whose values a recorded test must reproduce.

use std::sync::Mutex;

use minijinja::{Environment, Error, State};
use serde::{Deserialize, Serialize};

use super::RenderContext;
use crate::runtime::lock_mutex;

/// The values that `now()` and `uuid()` return in a test or a recording. A value that is not
/// preset is generated and stored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GeneratedValues {
    pub now: Option<String>,
    pub uuids: Vec<String>,
    #[serde(skip)]
    used_uuid_count: usize,
}

impl GeneratedValues {
    pub fn new(now: Option<String>, uuids: Vec<String>) -> Self {
        Self { now, uuids, used_uuid_count: 0 }
    }

    fn take_next_uuid(&mut self) -> String {
        if self.used_uuid_count == self.uuids.len() {
            self.uuids.push(generate_uuid());
        }
        self.used_uuid_count += 1;
        self.uuids[self.used_uuid_count - 1].clone()
    }
}

pub fn register_generators(environment: &mut Environment<'static>) {
    environment.add_function("now", |state: &State<'_, '_>| {
        get_or_generate_value(state, format_current_time, |values| {
            values.now.get_or_insert_with(format_current_time).clone()
        })
    });
    environment.add_function("uuid", |state: &State<'_, '_>| {
        get_or_generate_value(state, generate_uuid, GeneratedValues::take_next_uuid)
    });
}

fn get_or_generate_value(
    state: &State<'_, '_>,
    generate_value: fn() -> String,
    take_stored_value: fn(&mut GeneratedValues) -> String,
) -> Result<String, Error> {
    let context = RenderContext::try_from_state(state)?;
    let stored_values = context.scope.generated_values().get();
    Ok(stored_values.map_or_else(generate_value, |values: &Mutex<_>| {
        take_stored_value(&mut lock_mutex(values))
    }))
}

fn format_current_time() -> String {
    jiff::Timestamp::now().strftime("%FT%TZ").to_string()
}

fn generate_uuid() -> String {
    uuid::Uuid::new_v4().to_string()
}
