//! `Json` through serde, which carries answers to JavaScript and to Rust callers.

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::Json;

impl Json {
    /// A typed result as JSON. Its counts are f64, and are written as whole numbers.
    pub fn of(result: &impl Serialize) -> Self {
        serde_json::to_value(result).expect("results have only text for keys").into()
    }

    /// The reverse of `of`.
    pub fn to<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(&self.compact()).ok()
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => value.into(),
            Value::Number(number) => match number.as_f64() {
                // Adding zero takes the sign off a negative zero.
                Some(whole) if whole.fract() == 0.0 && whole.abs() < 1e40 => {
                    Self::Number(format!("{:.0}", whole + 0.0))
                }
                other => other.into(),
            },
            Value::String(text) => text.into(),
            Value::Array(items) => Self::array(items),
            Value::Object(members) => {
                Self::Object(members.into_iter().map(|(key, value)| (key, value.into())).collect())
            }
        }
    }
}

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
