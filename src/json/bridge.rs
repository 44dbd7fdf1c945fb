//! `Json` through serde, which carries answers to JavaScript and to Rust callers.

use serde::{Serialize, Serializer};

use super::Json;

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        /// JavaScript's integers end here.
        const SAFE: u64 = (1 << 53) - 1;
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Number(text) => match text.parse::<u64>() {
                Ok(whole @ ..=SAFE) => serializer.serialize_u64(whole),
                _ => serializer.serialize_f64(self.as_f64().unwrap_or(f64::NAN)),
            },
            Self::Text(text) => serializer.serialize_str(text),
            Self::Array(items) => serializer.collect_seq(items),
            Self::Object(members) => serializer.collect_map(members.iter().map(|(key, value)| (key, value))),
        }
    }
}
