//! Every other input, in one fold with a search.

use itertools::Itertools;
use leptos::prelude::*;

use super::form::{KeyControl, KeyField};
use crate::common::json::Json;
use crate::common::quantity::Unit;
use crate::common::words::shortened;
use crate::estimator::scenario::{Group, Key, Mode};
use crate::frontend::explore::panel::View;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Button, Field, Fold, Look, PlainInput, Select, TextInput, unique_id};
use crate::frontend::workspace::inputs::{Input, RunInput, config_of};
use crate::frontend::workspace::options::SelectOption;
use crate::frontend::workspace::settings::{GROUPS, finds, is_found};
use crate::frontend::workspace::{Explored, ItemKind};

const RUNS: &str = "Runs of layers";
const RUNS_HELP: &str =
    "Give policies to runs of layers, from the first on, like this: full 24, mlp 4. The rest recompute nothing.";
const LIMIT: &str = "Tax limit, %";
const LIMIT_HELP: &str =
    "Plans and policies whose FLOP tax is above this are marked. It is also the limit in the run's audit record.";
const UNIT: &str = "Show memory in";
const DIMENSIONS: &str = "The model's dimensions";
const MOST_DIMENSIONS: usize = 60;

/// A control of the list.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Setting {
    Key(Key),
    LayerRuns,
    Limit,
    Unit,
    Dimension(String),
}

impl Setting {
    fn is_found(&self, search: &str) -> bool {
        match self {
            Self::Key(key) => finds(search, *key),
            Self::LayerRuns => is_found(search, &[RUNS, RUNS_HELP]),
            Self::Limit => is_found(search, &[LIMIT, LIMIT_HELP]),
            Self::Unit => is_found(search, &[UNIT, "unit GiB GB"]),
            Self::Dimension(name) => is_found(search, &[name, DIMENSIONS]),
        }
    }
}

#[component]
pub fn AllSettings() -> impl IntoView {
    let (app, open, search) = (use_app(), RwSignal::new(false), RwSignal::new(String::new()));
    let keys = Memo::new(move |_| {
        let has_own_place = |key: &Key| {
            app.showing.read().view == View::Hardware && [Key::TrainingTokens, Key::DeadlineDays].contains(key)
        };
        Vec::from_iter(app.explored.read().settings().into_iter().filter(|key| !has_own_place(key)))
    });
    let those = move |test: fn(&Explored, Key) -> bool| {
        Vec::from_iter(keys.get().into_iter().filter(|&key| test(&app.explored.read(), key)))
    };
    let (asked, opening) = (Memo::new(move |_| those(Explored::asks_for)), app.opening(ItemKind::Run));
    // What is asked for or set comes first. That is decided as the list opens, so that no input moves under the cursor.
    let first = Memo::new(move |last: Option<&(u32, bool, Vec<Key>)>| {
        let kept = last.filter(|(earlier, was_open, _)| *earlier == opening.get() && *was_open && open.get());
        let earlier = kept.map_or_else(|| untrack(|| those(Explored::is_set)), |(.., keys)| keys.clone());
        (opening.get(), open.get(), asked.get().into_iter().chain(earlier).unique().collect_vec())
    });
    // What a scenario's file sets is shown as it comes in.
    Effect::new(move || {
        let unfolds = Some(opening.get()) == app.workspace.read_untracked().unfolded;
        search.set(String::new());
        open.set(untrack(|| unfolds && !those(Explored::is_set).is_empty() || !asked.read().is_empty()));
    });
    Effect::new(move || {
        if !asked.read().is_empty() {
            search.set(String::new());
            open.set(true);
        }
    });
    let is_first = move |key: &Key| first.read().2.contains(key);
    let of_group = move |group: Group| {
        let own = keys.get().into_iter().filter(|key| key.description().group == group && !is_first(key));
        let others = match group {
            Group::Recomputation if app.explored.read().mode() == Mode::Training => vec![Setting::LayerRuns],
            Group::Assumptions => vec![Setting::Limit, Setting::Unit],
            _ => Vec::new(),
        };
        others.into_iter().chain(own.map(Setting::Key)).collect_vec()
    };
    let dimensions = move || {
        let config = if open.get() { config_of(&app.explored.read().gathered.json) } else { Json::Null };
        let is_editable =
            |(key, value): &&(String, Json)| key != "name" && !matches!(value, Json::Array(_) | Json::Object(_));
        let names = config.members().iter().filter(is_editable).map(|(key, _)| key.clone());
        names.take(MOST_DIMENSIONS).unique().map(Setting::Dimension).collect_vec()
    };
    let own = move || Vec::from_iter(keys.get().into_iter().filter(is_first).map(Setting::Key));
    view! {
        <div class="all-settings">
            <Fold title="All settings".to_owned() values=Memo::new(move |_| app.explored.read().settings_in_words()) open>
                <PlainInput label="Search the settings" text=(search.into(), search.into()) />
                <AutomaticLayout />
                <Section heading="Set for this run" settings=Signal::derive(own) search />
                {GROUPS.map(|(group, heading)| view! { <Section heading settings=Signal::derive(move || of_group(group)) search /> })}
                <Section heading=DIMENSIONS settings=Signal::derive(dimensions) search />
                <p class="help no-match">"No setting has those words."</p>
            </Fold>
        </div>
    }
}

#[component]
fn Section(heading: &'static str, settings: Signal<Vec<Setting>>, search: RwSignal<String>) -> impl IntoView {
    let found =
        Memo::new(move |_| Vec::from_iter(settings.get().into_iter().filter(|one| one.is_found(&search.read()))));
    view! {
        <Show when=move || !found.read().is_empty()>
            <fieldset>
                <legend>{heading}</legend>
                <div class="fields">
                    <For each=move || found.get() key=Setting::clone let:setting>
                        <Control setting />
                    </For>
                </div>
            </fieldset>
        </Show>
    }
}

#[component]
fn Control(setting: Setting) -> AnyView {
    match setting {
        Setting::Key(key) => view! {
            <KeyField key>
                <KeyControl key />
            </KeyField>
        }
        .into_any(),
        Setting::LayerRuns => view! {
            <Field input=RunInput::LayerRuns.into() label=RUNS help=RUNS_HELP wide=true>
                <TextInput />
            </Field>
        }
        .into_any(),
        Setting::Limit => view! {
            <Field input=Input::Limit label=LIMIT help=LIMIT_HELP>
                <TextInput numeric=true />
            </Field>
        }
        .into_any(),
        Setting::Unit => view! { <UnitChoice /> }.into_any(),
        Setting::Dimension(name) => view! {
            <Field label=shortened(&name, 40) input=RunInput::Model(name).into() wide=true>
                <TextInput />
            </Field>
        }
        .into_any(),
    }
}

/// Hands a layout that the user has fixed back to the search.
#[component]
fn AutomaticLayout() -> impl IntoView {
    let app = use_app();
    let is_fixed = Memo::new(move |_| app.explored.read().has_own_layout());
    view! {
        <p class="free-layout" hidden=move || !is_fixed.get()>
            <Button look=Look::Link on_press=move || app.act(|workspace| workspace.free_layout())>
                "Choose the layout for me"
            </Button>
        </p>
    }
}

#[component]
fn UnitChoice() -> impl IntoView {
    const UNITS: [Unit; 2] = [Unit::Gib, Unit::Gb];
    let (app, id) = (use_app(), unique_id());
    let choices = UNITS.map(|unit| SelectOption::new(unit.name(), unit.name())).to_vec();
    let choose = Callback::new(move |name: String| {
        app.workspace.write().showing.unit = UNITS.into_iter().find(|unit| unit.name() == name).unwrap_or_default()
    });
    view! {
        <div class="field">
            <label class="field-label" for=id.clone()>
                {UNIT}
            </label>
            <Select id choices value=Signal::derive(move || app.unit.get().name().to_owned()) on_choose=choose />
        </div>
    }
}
