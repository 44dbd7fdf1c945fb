//! The planner's work on the open scenario.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use leptos::prelude::*;

use super::derived::Derived;
use super::state::App;
use crate::estimator::plan::{Assessment, Plan};
use crate::estimator::reading::Reading;
use crate::estimator::scenario::Trainer;

/// A deeper model's plan waits for a pause in typing.
const QUICK_LAYERS: usize = 48;
const PAUSE: Duration = Duration::from_millis(200);

pub struct Planned {
    pub reading: Reading,
    pub plan: Plan,
    /// The record's tax limit.
    pub limit: Option<f64>,
    /// The trainer to write for, if not the scenario's own.
    pub chosen: Option<Trainer>,
    opened: u32,
}

/// While a value is half typed this stays as it was, so that the page does not jump.
pub type Results = Derived<Option<Arc<Planned>>>;

pub fn results(app: App) -> Results {
    // Each change takes the next number, and a pause is announced with the number of the change before it.
    let (changes, pause) = (Arc::new(AtomicU32::new(1)), RwSignal::new(0u32));
    let framework = Memo::new(move |_| app.choices.read().framework);
    Derived::keeping(move |earlier: Option<Arc<Option<Arc<Planned>>>>| {
        let (explored, opened, chosen) = (app.scenario.read(), app.opened.get(), framework.get());
        // Another file's results must not stand in for this one's.
        let is_own = |earlier: &Arc<Option<Arc<Planned>>>| earlier.iter().all(|planned| planned.opened == opened);
        let earlier = earlier.filter(is_own).unwrap_or_default();
        let change = changes.fetch_add(1, Relaxed) + 1;
        let paused = pause.get() + 1 == change;
        let Ok(reading) = explored.reading.clone() else { return earlier };
        if reading.scenario.layers().len() > QUICK_LAYERS && earlier.is_some() && !paused {
            let changes = changes.clone();
            let announce = move || {
                if changes.load(Relaxed) == change {
                    pause.try_set(change);
                }
            };
            set_timeout(announce, PAUSE);
            return earlier;
        }
        let chosen = chosen.filter(|trainer| trainer.framework().modes.contains(&reading.scenario.mode));
        let plan = Plan::new(&reading, chosen);
        Arc::new(Some(Arc::new(Planned { reading, plan, limit: explored.limit, chosen, opened })))
    })
}

impl Planned {
    /// What the settings and the assumptions are about.
    pub fn subject(&self, app: App) -> &Assessment {
        if app.choices.read().type_current { &self.plan.current } else { self.plan.subject() }
    }
}
