use crate::common::quantity::{Exact, Rounding};
use crate::common::secrets::{MASK, is_secret, masked};

#[derive(Debug, Clone, PartialEq, Eq, Hash, Default)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    /// As it was written.
    Number(String),
    Text(String),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    pub fn object<'a>(members: impl IntoIterator<Item = (&'a str, Json)>) -> Self {
        Self::Object(members.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    pub fn array<T: Into<Json>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }

    /// An estimate, to `digits` significant digits.
    pub fn rounded(value: f64, digits: i32) -> Self {
        Self::Number(Exact::of_estimate(value).text(digits, Rounding::Nearest))
    }

    /// Typed text as a number where it is one, and otherwise as text, so that nothing typed is lost.
    pub fn typed(text: &str) -> Self {
        if Exact::validate(text.trim()).is_ok() { Self::Number(text.trim().into()) } else { text.into() }
    }

    pub fn members(&self) -> &[(String, Json)] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    pub fn members_mut(&mut self) -> &mut [(String, Json)] {
        if let Self::Object(members) = self { members } else { &mut [] }
    }

    pub fn items(&self) -> &[Json] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    pub fn is_object(&self) -> bool {
        matches!(self, Self::Object(_))
    }

    /// A member's value, null included.
    pub fn member(&self, key: &str) -> Option<&Json> {
        self.members().iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// A member's value; null counts as absent.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.member(key).filter(|value| **value != Self::Null)
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_f64(&self) -> Option<f64> {
        if let Self::Number(text) = self { text.parse().ok() } else { None }
    }

    /// Replaces a member in its place, or appends it. Anything but an object becomes one first.
    pub fn set(&mut self, key: &str, value: Json) {
        match self {
            Self::Object(members) => match members.iter_mut().find(|(name, _)| name == key) {
                Some(member) => member.1 = value,
                None => members.push((key.into(), value)),
            },
            _ => *self = Self::object([(key, value)]),
        }
    }

    /// Removes the last member of that name, so that removing a duplicate leaves the first.
    pub fn remove(&mut self, key: &str) {
        if let Self::Object(members) = self
            && let Some(index) = members.iter().rposition(|(name, _)| name == key)
        {
            members.remove(index);
        }
    }

    /// The path of a key that stands twice in this value or anywhere inside it, and the members that have that key.
    pub fn repeated_key(&self) -> Option<(String, Vec<&(String, Json)>)> {
        let mut seen = std::collections::BTreeSet::new();
        let in_members = self.members().iter().find_map(|(key, value)| match seen.insert(key) {
            true => value.repeated_key().map(|(inner, members)| (format!("{key}.{inner}"), members)),
            false => Some((key.clone(), self.members().iter().filter(|(name, _)| name == key).collect())),
        });
        in_members.or_else(|| self.items().iter().find_map(Self::repeated_key))
    }

    /// With the secrets in its text masked.
    pub fn masked(&self) -> Self {
        self.masked_under("")
    }

    fn masked_under(&self, key: &str) -> Self {
        match self {
            Self::Text(text) if is_secret(key, text) => MASK.into(),
            Self::Text(text) => masked(text).as_ref().into(),
            Self::Array(items) => Self::array(items.iter().map(|item| item.masked_under(key))),
            Self::Object(members) => {
                Self::Object(members.iter().map(|(key, value)| (masked(key).into(), value.masked_under(key))).collect())
            }
            Self::Null | Self::Bool(_) | Self::Number(_) => self.clone(),
        }
    }

    /// How a message refers to this value.
    pub fn described(&self) -> String {
        match self {
            Self::Array(_) => "a list".into(),
            Self::Object(_) if self.member("__float__").is_some() => "not a finite number".into(),
            Self::Object(_) => "an object".into(),
            Self::Text(text) => format!("the text {}", crate::common::words::quoted(text)),
            _ => self.compact(),
        }
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Json {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<bool> for Json {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<u32> for Json {
    fn from(value: u32) -> Self {
        Self::Number(value.to_string())
    }
}

impl From<f64> for Json {
    fn from(value: f64) -> Self {
        // `0.1e-308` is within the limit on exponents, but `1e-309` could not be read again.
        let value = if value != 0.0 && value.abs() < 1e-308 { 1e-308_f64.copysign(value) } else { value };
        let plain = value.to_string();
        Self::Number(if plain.len() > 40 { format!("{value:e}") } else { plain })
    }
}

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
