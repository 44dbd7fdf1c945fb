//! A change to the arguments of a script's calls.

use super::{KnownCall, Scaffold, digits_of};
use crate::common::files::edit::Replacement;
use crate::common::files::{ConfigFile, Syntax};
use crate::common::json::Json;
use crate::common::python::Object;

impl ConfigFile {
    pub(in crate::common::files) fn script_with(&self, path: &str, value: &Json) -> Option<Self> {
        let is_sign = self.openings.iter().any(|opening| opening.known.sign == path);
        if let Some(place) = self.place(&digits_of(path)).filter(|_| !is_sign) {
            let module = if self.text[place.value.clone()].starts_with("torch.") { "torch." } else { "" };
            let code =
                value.as_text().filter(|_| !module.is_empty()).map_or(literal(value), |name| format!("{module}{name}"));
            return self.replaced((place.value.clone(), code));
        }
        self.with_code(path, &literal(value)).or_else(|| {
            let Scaffold { import, key, code } = self
                .calls()
                .iter()
                .find(|known| known.sign == path || known.keyword_for(path).is_some())?
                .scaffold
                .as_ref()?;
            let file = self.with_code(key, code)?.with_import(import)?;
            if file.all(path) == [value] {
                Some(file)
            } else {
                file.script_with(path, value).filter(|_| file.openings.len() > self.openings.len())
            }
        })
    }

    fn calls(&self) -> &'static [KnownCall] {
        if let Syntax::Python(calls) = self.syntax { calls } else { &[] }
    }

    /// As a new argument of the call that takes this key.
    fn with_code(&self, key: &str, code: &str) -> Option<Self> {
        if let Some(place) = self.place(key) {
            return self.replaced((place.value.clone(), code.into()));
        }
        let is_anothers = self.calls().iter().any(|known| known.sign == key || known.keyword_for(key).is_some());
        let any = self.openings.iter().find(|opening| opening.known.takes_any_key).map(|opening| (opening, key));
        let mut own = self.openings.iter().filter_map(|opening| Some((opening, opening.known.keyword_for(key)?)));
        let (opening, keyword) = own.next_back().or(any.filter(|_| !is_anothers))?;
        self.replaced(self.with_argument(&opening.call, &format!("{keyword}={code}")))
    }

    fn with_argument(&self, call: &Object, argument: &str) -> Replacement {
        match (call.last_keyword, call.last_argument_end) {
            (Some(start), _) if self.line(start).start + self.indent(start).len() == start => {
                (start..start, format!("{argument},\n{}", self.indent(start)))
            }
            (Some(start), _) => (start..start, format!("{argument}, ")),
            (None, Some(end)) => (end..end, format!(", {argument}")),
            (None, None) => (call.span.end - 1..call.span.end - 1, argument.into()),
        }
    }

    /// Above the first import, or at the top.
    fn with_import(&self, import: &str) -> Option<Self> {
        let is_import =
            |line: &&str| (line.starts_with("import ") || line.starts_with("from ")) && !line.contains("__future__");
        let above = self.text.split_inclusive('\n').take_while(|line| !is_import(line)).map(str::len).sum();
        let start = if above == self.text.len() {
            self.text.find('\n').filter(|_| self.is_notebook()).map_or(0, |end| end + 1)
        } else {
            above
        };
        self.replaced((start..start, format!("{import}\n")))
    }
}

pub fn literal(value: &Json) -> String {
    match value {
        Json::Null => "None".into(),
        Json::Bool(value) => if *value { "True" } else { "False" }.into(),
        Json::Array(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Json::Object(members) => {
            let members: Vec<_> = members.iter().map(|(key, value)| format!("{key:?}: {}", literal(value))).collect();
            format!("{{{}}}", members.join(", "))
        }
        Json::Number(_) | Json::Text(_) => value.compact(),
    }
}
