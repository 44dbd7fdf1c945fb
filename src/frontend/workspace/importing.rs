//! Files, pastes and links all come in here. One that fails leaves all that is open alone.

use super::arrival::Arrival;
use crate::audit::record::measured::FilePair;
use itertools::Itertools;

use super::comparison::{Comparison, Row};
use super::draft::{Draft, require_object};
use super::item::{Item, ItemKind, PASTED};
use super::links::{self, Linked};
use super::notice::{Followup, Notice, Refused};
use super::showing::Tab;
use super::state::Workspace;
use super::what_if::WhatIf;
use crate::api::{Content, File, Run, RunFile};
use crate::common::code::Code;
use crate::common::json::{self, Document, Json, Repaired};
use crate::common::problem::Problem;
use crate::common::secrets::MASK;
use crate::common::words::listed;
use crate::estimator::scenario::Key;

impl Workspace {
    /// Reads the text in the paste box, which keeps it unless it is taken. Whether it was.
    pub fn send_pasted(&mut self) -> bool {
        let text = self.unsent.text.clone();
        let is_taken = !text.trim().is_empty() && self.paste(&text);
        if is_taken {
            self.unsent.text.clear();
        }
        is_taken
    }

    /// Whether it was taken.
    pub fn paste(&mut self, text: &str) -> bool {
        let is_link = text.contains("#r") && text.split_whitespace().next().is_some_and(|word| word.contains("#r"));
        if is_link && !text.contains('{') && !text.trim_start().starts_with("#re") {
            self.open_link(text);
        } else {
            self.import(vec![File::new(PASTED, text).into()]);
        }
        self.refused.is_none()
    }

    /// The files of one run add up. Records, scenarios and several runs become rows of the comparison, as does
    /// whatever is dropped there. Logs and snapshots go to a measured record that comes with them or is in view.
    pub fn import(&mut self, files: Vec<Arrival>) {
        self.begin();
        if self.take_as_evidence(&files) {
            return;
        }
        let (mut contents, bytes): (Vec<_>, Vec<_>) =
            files.into_iter().map(|file| ((file.name, file.content), file.refused_bytes)).unzip();
        let is_on_compare = self.showing.tab == Tab::Compare;
        if !is_on_compare {
            let open = if self.what_if().has_example_files() { &Run::default() } else { &self.what_if().run };
            open.drop_echoes(contents.iter_mut().filter_map(|(_, content)| content.as_mut().ok()));
        }
        match &contents[..] {
            [] => {}
            [(name, Ok(content))] if !is_on_compare || matches!(content, Content::Comparison(_)) => self
                .import_one(name, content.clone())
                .unwrap_or_else(|problem| self.refused = Some(Refused::of(name, problem))),
            [(name, Err(problem))] if !is_on_compare || name == PASTED => self.refuse(name, &bytes[0], problem.clone()),
            _ if !is_on_compare && is_one_run(&contents) => self.import_run(contents),
            _ => {
                let today = self.today();
                self.add_rows(
                    contents.into_iter().flat_map(|(name, content)| Row::all_of(&name, content, &today)).collect(),
                );
            }
        }
    }

    /// Whether the files are a measured record's evidence, with or without that record.
    fn take_as_evidence(&mut self, files: &[Arrival]) -> bool {
        let (measured, others): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.measured().is_some());
        let names_files = |record: &Json| FilePair::in_record(record).is_some();
        match others[..] {
            _ if measured.is_empty() => return false,
            [] if self.showing.tab == Tab::Audit && names_files(self.draft().record()) => {}
            [Arrival { name, content: Ok(Content::Record(document)), .. }] if names_files(&document.value) => {
                self.put_record(name, document.clone())
            }
            _ => return false,
        }
        self.add_evidence(measured.into_iter().filter_map(Arrival::measured).cloned());
        true
    }

    fn import_one(&mut self, name: &str, content: Content) -> Result<(), Problem> {
        match content {
            Content::Record(document) => self.put_record(name, document),
            Content::Comparison(document) => self.put(Item::Comparison(Comparison::of_json(&document.value)?.into())),
            Content::OfRun(mut files) => {
                files.sort_by_key(|file| !file.is_trainers_own());
                files.into_iter().try_for_each(|file| self.add_file(file))?
            }
            Content::Scenario(keys) if self.what_if().awaits_its_run() => self.add_keys(&keys),
            Content::Scenario(keys) if self.what_if().run.files.is_empty() || is_complete(&keys) => {
                let is_whole = keys.get(Key::Model.name()).is_some() || keys.get(Key::SequenceLength.name()).is_some();
                if !is_whole {
                    self.add_keys(&keys);
                    return Ok(());
                }
                self.put(Item::Run(WhatIf::of(name, Run::of_scenario(&keys)).into()));
                self.unfolded = Some(self.opening(ItemKind::Run));
            }
            Content::Scenario(keys) => self.add_keys(&keys),
            Content::Other(document) => {
                require_object(&document)?;
                let earlier = self.item(ItemKind::Record);
                self.put_record(name, document);
                let notice =
                    Notice::new("This is no file of a run that is read here, and it has none of a record's fields.");
                self.say(notice.offering("Back to my record", Followup::Open(earlier)));
            }
        }
        Ok(())
    }

    fn put_record(&mut self, name: &str, document: Document) {
        let holds_secret = *document.masked() != document;
        self.put(Item::Record(Draft { has_no_file: name == PASTED, ..Draft::of(name, document) }.into()));
        if holds_secret {
            self.say(Notice::new(&format!(
                "This record seems to hold a token or a password. Links, reports and this browser's storage have {MASK} in its place."
            )));
        }
    }

    /// The trainer's own file goes first, since it may start a new run, and a scenario last, since it overrides the files.
    fn import_run(&mut self, contents: Vec<(String, Result<Content, Problem>)>) {
        let (mut files, mut scenario, mut refused) = (Vec::new(), None, None);
        for (name, content) in contents {
            match content {
                Ok(Content::OfRun(own)) => files.extend(own),
                Ok(Content::Scenario(keys)) => scenario = Some(keys),
                Ok(_) => {}
                Err(problem) => refused = Some(Refused::of(&name, problem)),
            }
        }
        files.sort_by_key(|file| !file.is_trainers_own());
        let has_config = files.iter().any(|file| matches!(file, RunFile::Config { .. }));
        for file in files {
            let name = file.name().to_owned();
            refused = self.add_file(file).err().map(|problem| Refused::of(&name, problem)).or(refused);
        }
        if let Some(mut keys) = scenario {
            if has_config && keys.get(Key::Model.name()).is_some_and(|model| !model.is_object()) {
                keys.remove(Key::Model.name());
            }
            self.add_keys(&keys);
        }
        self.refused = refused;
    }

    fn add_keys(&mut self, scenario: &Json) {
        let mut what_if = WhatIf::clone(self.what_if());
        Run::of_scenario(scenario)
            .keys
            .members()
            .iter()
            .for_each(|(key, value)| what_if.run.keys.set(key, value.clone()));
        self.set_what_if(what_if, None);
        self.show(Tab::Explore);
    }

    fn add_file(&mut self, file: RunFile) -> Result<(), Problem> {
        let file = if file.name() == PASTED { self.what_if().named_as_pasted(file) } else { file };
        let holds_secret = matches!(&file, RunFile::Trainer(own) if own.file.text.contains(MASK));
        let (before, is_new) = (self.what_if().clone(), self.what_if().is_replaced_by(&file));
        let replaced = before
            .run
            .files
            .iter()
            .find(|known| known.is_of_kind(&file) && ***known != file)
            .map(|known| known.name().to_owned());
        let after = match is_new {
            true => before.replaced_by(file),
            false if before.run.keys.members().is_empty() && file.is_trainers_own() => {
                WhatIf { name: file.name().into(), run: before.run.with_file(file), ..WhatIf::clone(&before) }
            }
            false => WhatIf { run: before.run.with_file(file), ..WhatIf::clone(&before) },
        };
        Document::read(after.to_json().compact().as_bytes())?;
        if is_new {
            self.put(Item::Run(after.into()));
        } else {
            let is_gone = |(name, value): &&(String, Json)| {
                after.run.keys.member(name).is_none() && before.opened_with.member(name) != Some(value)
            };
            let gone = before.run.keys.members().iter().filter(is_gone).filter_map(|(name, _)| Key::named(name));
            let gone =
                replaced.into_iter().chain(gone.map(|key| format!("your {}", key.description().label))).collect_vec();
            if !gone.is_empty() {
                self.say(Notice::new(&format!(
                    "The file takes the place of {}. Undo goes back.",
                    listed(&gone, "and")
                )));
            }
            self.set_what_if(after, None);
            self.show(Tab::Explore);
        }
        if holds_secret {
            self.say(Notice::new(&format!(
                "A token or a password in the file is now {MASK}, also in any copy that you take from here."
            )));
        }
        Ok(())
    }

    fn refuse(&mut self, name: &str, bytes: &[u8], problem: Problem) {
        let text = Some(bytes).filter(|_| {
            problem.code == Code::NotJson || problem.code == Code::NumberTooLarge || problem.code == Code::TooDeep
        });
        let text = text.and_then(|bytes| Document::read(bytes).err()?.text).filter(|text| text.contains('{'));
        let repaired = text.as_deref().and_then(json::repaired);
        self.refused = Some(Refused { text, repaired, ..Refused::of(name, problem) });
    }

    pub fn open_repaired(&mut self, name: &str, Repaired { text, changes }: Repaired) {
        self.import(vec![File::new(name, text).into()]);
        if name == PASTED && self.refused.is_none() {
            self.unsent.text.clear();
        }
        self.notice = Some(self.notice.take().into_iter().fold(Notice::of_repair(changes), Notice::and));
    }

    pub fn open_link(&mut self, link: &str) {
        self.begin();
        match links::open(link) {
            Ok(Linked { items, showing }) => {
                items.into_iter().for_each(|item| self.put(item));
                self.showing = showing;
            }
            Err(problem) => self.refused = Some(Refused::of_link(problem)),
        }
    }
}

fn is_complete(scenario: &Json) -> bool {
    Key::ALL.iter().all(|key| !key.is_required() || scenario.get(key.name()).is_some())
}

/// Whether there is a file of a run among them, no two of one kind, and no record.
fn is_one_run(contents: &[(String, Result<Content, Problem>)]) -> bool {
    let (mut files, mut scenarios): (Vec<&RunFile>, _) = (Vec::new(), 0);
    for content in contents.iter().filter_map(|(_, content)| content.as_ref().ok()) {
        match content {
            Content::OfRun(own) => files.extend(own),
            Content::Scenario(_) => scenarios += 1,
            Content::Record(_) | Content::Comparison(_) | Content::Other(_) => return false,
        }
    }
    let clash =
        |(one, other): (&&RunFile, &&RunFile)| one.clashes_with(other) && !matches!(one, RunFile::Mentions { .. });
    !files.is_empty() && scenarios <= 1 && !files.iter().tuple_combinations().any(clash)
}
