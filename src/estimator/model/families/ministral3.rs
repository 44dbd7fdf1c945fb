//! Ministral 3 and Devstral 2: Mistral with no window by default. Its scaling of the queries keeps nothing.

use super::{Family, mistral};

pub const FAMILY: Family = Family {
    name: "ministral3",
    aliases: &[],
    defaults: &[("num_key_value_heads", 8.0), ("head_dim", 128.0)],
    read: mistral::read,
};
