//! The settings in a Python script: the arguments of the calls that are known to hold them.

mod edit;

use std::collections::BTreeSet;

pub use self::edit::literal;
use super::{ENVIRONMENT, MORE_SETTINGS, Parsed, Place, nested};
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::python::{Entry, Object, ObjectId, Script, Value};
use crate::common::spelling::matches_any;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct KnownCall {
    /// The ends of its names. A `*` stands for any start.
    pub names: &'static [&'static str],
    /// This key is true in a script that makes the call.
    pub sign: &'static str,
    pub kind: CallKind,
    /// The keywords of its first arguments.
    pub positional: &'static [&'static str],
    /// Keywords, each with the key that it gives.
    pub keys: &'static [(&'static str, &'static str)],
    /// Whether each other keyword gives the key of its own name.
    pub takes_any_key: bool,
    pub scaffold: Option<Scaffold>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CallKind {
    /// It starts the run. What goes into it counts before anything else of its kind.
    Start,
    /// It acts wherever it stands.
    Action,
    /// It only counts if it goes into a call with one of these signs, or if the script has none of those.
    Settings(&'static [&'static str]),
    /// A script has many, and those that give a key must agree.
    Many,
}

/// How to add the call to a script that lacks it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scaffold {
    pub import: &'static str,
    /// The key of the call that takes it, and its text there.
    pub key: &'static str,
    pub code: &'static str,
}

/// A call that can take more keywords.
#[derive(Debug, Clone)]
pub(super) struct Opening {
    known: &'static KnownCall,
    call: Object,
}

impl KnownCall {
    fn is(&self, object: &Object) -> bool {
        let mut parts = object.callee.rsplit('.');
        let (last, owner) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        matches_any(self.names, last) || matches_any(self.names, &format!("{owner}.{last}"))
    }

    /// Each key that a call gives, with its last argument for that.
    fn entries<'a>(&self, call: &'a Object) -> Vec<(&'a str, &'a Entry)> {
        let mut positional = self.positional.iter().copied();
        let keyed =
            call.entries.iter().filter(|entry| !matches!(entry.value, Value::Function(_)) || !self.takes_any_key);
        let keyed = keyed.filter_map(|entry| {
            let keyword = if entry.name.is_empty() { positional.next()? } else { &entry.name };
            let own = self.keys.iter().find(|(name, _)| *name == keyword).map(|(_, key)| *key);
            Some((own.or(self.takes_any_key.then_some(keyword))?, entry))
        });
        let (mut last_first, mut seen): (Vec<_>, _) = (keyed.collect(), BTreeSet::new());
        last_first.reverse();
        last_first.retain(|(key, _)| seen.insert(*key));
        last_first.into_iter().rev().collect()
    }

    fn keyword_for<'a>(&self, key: &'a str) -> Option<&'a str> {
        self.keys.iter().find(|(_, own)| *own == key).map(|(keyword, _)| *keyword)
    }
}

pub(super) fn parse(text: &str, known: &'static [KnownCall]) -> Result<Parsed, Problem> {
    let script = Script::read(text)?;
    let kinds: Vec<_> = script.objects.iter().map(|object| known.iter().find(|known| known.is(object))).collect();
    let those = |is: &dyn Fn(&KnownCall) -> bool| -> Vec<ObjectId> {
        (0..kinds.len()).filter(|&id| kinds[id].is_some_and(is)).collect()
    };
    let start = those(&|known| known.kind == CallKind::Start).first().copied();
    let acting = those(&|known| known.kind == CallKind::Action);
    let (started, acted_on) = (script.reached_from(Vec::from_iter(start)), script.reached_from(acting));
    let certain = start.map_or(0, |start| script.objects[start].conditions);

    let mut settings = Settings { script: &script, kinds: &kinds, members: Vec::new(), parsed: Parsed::default() };
    for call in known {
        let all = those(&|other| std::ptr::eq(other, call));
        let is_taken = |signs: &[&str]| !those(&|other| signs.contains(&other.sign)).is_empty();
        let candidates: Vec<ObjectId> = match (call.kind, all.iter().find(|&&id| started[id])) {
            (CallKind::Many, _) => {
                all.into_iter().filter(|&id| !call.entries(&script.objects[id]).is_empty()).collect()
            }
            (_, Some(&id)) => vec![id],
            (CallKind::Start, None) => Vec::new(),
            // Where the trainer's own model is known, the others are for other purposes.
            (CallKind::Settings(takers), None) if is_taken(takers) => {
                all.into_iter().filter(|&id| acted_on[id] && settings.is_chosen_with(id)).collect()
            }
            _ => all,
        };
        let is_certain = |id: &ObjectId| started[*id] || script.objects[*id].conditions <= certain;
        match candidates.iter().copied().find(is_certain) {
            Some(id) if call.kind != CallKind::Many => settings.add(call, &[id], true),
            _ => settings.add(call, &candidates, candidates.len() > 1 || call.kind == CallKind::Many),
        }
    }
    for entry in &script.environment().entries {
        settings.put(&format!("{ENVIRONMENT}.{}", entry.name), script.json(&entry.value), entry);
    }
    Ok(Parsed { value: Json::Object(settings.members), ..settings.parsed })
}

struct Settings<'a> {
    script: &'a Script,
    kinds: &'a [Option<&'static KnownCall>],
    members: Vec<(String, Json)>,
    parsed: Parsed,
}

impl Settings<'_> {
    /// Whether it goes into a call that has been added.
    fn is_chosen_with(&self, id: ObjectId) -> bool {
        let entries = self.parsed.openings.iter().flat_map(|opening| &opening.call.entries);
        let objects = entries.filter_map(|entry| if let Value::Object(id) = entry.value { Some(id) } else { None });
        self.script.reached_from(objects.collect())[id]
    }

    /// The run makes one of these calls, or unless `is_made` perhaps none. A key on which they differ is unknown.
    fn add(&mut self, known: &'static KnownCall, calls: &[ObjectId], is_made: bool) {
        let script = self.script;
        let Some(first) = calls.first().map(|&id| &script.objects[id]) else { return };
        let whole = Entry {
            name: String::new(),
            value: Value::Unknown,
            key_span: first.span.start..first.span.start,
            value_span: first.span.clone(),
        };
        self.put(known.sign, is_made.then_some(true.into()), &whole);
        let all: Vec<_> = calls.iter().take(16).map(|&id| known.entries(&script.objects[id])).collect();
        let mut seen = BTreeSet::new();
        for &(key, entry) in all.iter().flatten().filter(|(key, _)| seen.insert(*key)) {
            // Such a call gives keys of its own.
            if matches!(entry.value, Value::Object(id) if self.kinds[id].is_some()) {
                continue;
            }
            let value_in =
                |entries: &Vec<(&str, &Entry)>| script.json(&entries.iter().find(|(own, _)| *own == key)?.1.value);
            let value = script
                .json(&entry.value)
                .filter(|value| all.iter().all(|entries| value_in(entries).as_ref() == Some(value)));
            self.put(key, value, entry);
        }
        let gives_keys = known.takes_any_key || !known.keys.is_empty();
        if let Some(span) = first.unknown_entries.clone().filter(|_| gives_keys && known.kind != CallKind::Many) {
            self.put(MORE_SETTINGS, None, &Entry { key_span: span.clone(), value_span: span, ..whole });
        }
        self.parsed.openings.push(Opening { known, call: first.clone() });
    }

    /// An earlier call's value stands, if it is known.
    fn put(&mut self, path: &str, value: Option<Json>, entry: &Entry) {
        if self.parsed.places.iter().any(|place| place.path == path && !place.is_unknown) {
            return;
        }
        // A number is changed where it is written, so that all that shares it follows.
        let span = if let Value::Number(_, Some(digits)) = &entry.value { digits } else { &entry.value_span };
        let place = Place::new(path, entry.key_span.clone(), entry.value_span.clone());
        self.members.retain(|(key, _)| key != path);
        self.parsed.places.push(Place::new(&digits_of(path), span.clone(), span.clone()));
        self.parsed.places.push(Place { is_unknown: value.is_none(), ..place });
        self.members.push(nested(path, value.unwrap_or_default()));
    }
}

fn digits_of(path: &str) -> String {
    format!("@digits of {path}")
}
