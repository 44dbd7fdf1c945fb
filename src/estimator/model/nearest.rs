//! The family whose keys come closest to those of a config that no family claims.

use super::config::Config;
use super::families::{FAMILIES, Family};
use super::unread;
use crate::common::json::Json;

pub struct Nearest<'a> {
    pub family: &'static Family,
    /// The config's keys that it does not read.
    pub unread: Vec<&'a str>,
    /// What those, or the config's kinds of layer, stand for, if that changes the shape.
    pub left_out: Option<String>,
}

/// Of the families that find every key they need: the one that leaves out the least, and then assumes the least.
pub fn family(given: &Json) -> Option<Nearest<'_>> {
    let candidates = FAMILIES.iter().filter_map(|family| {
        let mut config = Config::new(given, family.defaults, Json::object([]));
        let layers = (family.read)(&mut config).layers;
        let unread = unread::keys(given, &config);
        let foreign = unread::foreign_layers(given, &config, &layers);
        let shape_keys = unread.iter().filter(|key| unread::shape_changes(&[key]).is_some()).count();
        let passed_over = given.members().iter().filter(|(key, _)| !config.was_read(key)).count();
        let distance = (shape_keys + usize::from(foreign.is_some()), config.defaults_taken().count(), passed_over);
        let left_out = unread::shape_changes(&unread).or(foreign);
        // GPT-2 finds its keys in almost any config, and then takes its own width for the MLP.
        (config.problems.is_empty() && !unread.contains(&"intermediate_size"))
            .then_some((distance, Nearest { family, unread, left_out }))
    });
    candidates.min_by_key(|(distance, _)| *distance).map(|(_, nearest)| nearest)
}
