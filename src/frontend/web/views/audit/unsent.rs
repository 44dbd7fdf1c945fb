use leptos::prelude::*;

/// What has been typed into Audit's small forms and not sent yet. It outlives the view, so that it survives a visit to
/// another.
#[derive(Clone, Copy, Default)]
pub struct Unsent {
    pub new_key: RwSignal<String>,
    pub claim_is_open: RwSignal<bool>,
    pub memory_percent: RwSignal<String>,
    pub flops_percent: RwSignal<String>,
    pub of_forward_pass: RwSignal<bool>,
}
