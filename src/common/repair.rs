//! The repairs that a problem offers.

use itertools::Itertools;

use super::json::Json;
use super::spelling::alike;
use super::words::shortened;

/// A key that stands more often than this has other things wrong with it.
const MOST_VALUES: usize = 4;

/// A repair to the object that holds the field.
#[derive(Debug, Clone, PartialEq)]
pub enum Repair {
    Set(String, Json),
    Remove(String),
    Rename(String, String),
    /// Two keys exchange their values.
    Swap(String, String),
    /// Another key and value take the place of a key.
    Replace(String, String, Json),
    /// Keeps only this value of a key that stands twice, at any depth.
    Keep(String, Json),
    /// A repair to the object under a key.
    Within(String, Box<Repair>),
}

impl Repair {
    /// One for each value of a key that stands twice.
    pub fn keeping_each<'a>(members: impl IntoIterator<Item = &'a (String, Json)>) -> Vec<Self> {
        let members: Vec<_> = members.into_iter().take(MOST_VALUES).collect();
        let values = members.iter().map(|(_, value)| value).unique().collect::<Vec<_>>();
        values.into_iter().map(|value| Self::Keep(members[0].0.clone(), value.clone())).collect()
    }

    pub fn apply(&self, object: &mut Json) {
        match self {
            Self::Set(key, value) => object.set(&spelling(object, key), value.clone()),
            Self::Remove(key) => object.remove(&spelling(object, key)),
            Self::Rename(from, to) => {
                let members = object.members_mut().iter_mut();
                members.filter(|(key, _)| key == from).for_each(|(key, _)| key.clone_from(to));
            }
            Self::Swap(one, other) => {
                let keys = [one, other].map(|key| spelling(object, key));
                let [first, second] = keys.each_ref().map(|key| object.get(key).cloned().unwrap_or_default());
                object.set(&keys[0], second);
                object.set(&keys[1], first);
            }
            Self::Replace(from, to, value) => {
                object.remove(&spelling(object, from));
                object.set(to, value.clone());
            }
            Self::Keep(key, value) => {
                keep(object, key, value);
            }
            Self::Within(key, repair) => {
                let key = spelling(object, key);
                if let Some((_, inner)) = object.members_mut().iter_mut().find(|(name, _)| *name == key) {
                    repair.apply(inner);
                }
            }
        }
    }

    pub fn label(&self) -> String {
        let short = |value: &Json| shortened(&value.plain(), 40);
        match self {
            Self::Set(_, value) => format!("Use {}", short(value)),
            Self::Remove(key) => format!("Remove {}", shortened(key, 40)),
            Self::Rename(_, to) => format!("Rename to {to}"),
            Self::Swap(..) => "Swap the two figures".into(),
            Self::Replace(_, to, value) => format!("Use {to} {}", short(value)),
            Self::Keep(_, value) => format!("Keep {}", shortened(&value.compact(), 40)),
            Self::Within(_, repair) => repair.label(),
        }
    }
}

/// A check names a field by its standard key, which the object may spell in another way.
fn spelling(object: &Json, key: &str) -> String {
    let other = object.members().iter().find(|(name, _)| alike(name, key) && object.member(key).is_none());
    other.map_or(key, |(name, _)| name).into()
}

/// Whether it found the object in which `key` stands twice.
fn keep(json: &mut Json, key: &str, value: &Json) -> bool {
    match json {
        Json::Object(members) => {
            let named: Vec<usize> = (0..members.len()).filter(|&index| alike(&members[index].0, key)).collect();
            match named.iter().copied().find(|&index| members[index].1 == *value).filter(|_| named.len() > 1) {
                Some(kept) => {
                    let all = std::mem::take(members).into_iter().enumerate();
                    members.extend(
                        all.filter(|(index, (name, _))| *index == kept || !alike(name, key)).map(|(_, member)| member),
                    );
                    true
                }
                None => members.iter_mut().any(|(_, inner)| keep(inner, key, value)),
            }
        }
        Json::Array(items) => items.iter_mut().any(|item| keep(item, key, value)),
        Json::Null | Json::Bool(_) | Json::Number(_) | Json::Text(_) => false,
    }
}
