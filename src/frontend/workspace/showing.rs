//! The choices of view, and the text of small forms that has not been sent yet.

use serde::{Deserialize, Serialize};

use super::comparison::Order;
use crate::audit::claim::Base;
use crate::common::choice::choices;
use crate::common::quantity::Unit;
use crate::common::secrets::masked;
use crate::frontend::explore::panel::View;

choices! {
    /// Links hold its name.
    #[derive(Default)]
    pub enum Tab {
        #[default]
        Explore = "Explore",
        Audit = "Audit",
        Report = "Report",
        Compare = "Compare",
        Accuracy = "Accuracy",
    }
}

/// What a report, a link or an export is of, on a view that has no form of its own.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub enum Form {
    #[default]
    Run,
    Record,
}

impl Form {
    pub fn tab(self) -> Tab {
        match self {
            Self::Run => Tab::Explore,
            Self::Record => Tab::Audit,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub struct Showing {
    pub tab: Tab,
    /// The one that was in view last.
    pub form: Form,
    pub unit: Unit,
    /// Under Explore's headline.
    pub view: View,
    pub order: Option<Order>,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Unsent {
    /// The text in the paste box.
    pub text: String,
    pub new_key: String,
    pub claim_is_open: bool,
    pub memory_percent: String,
    pub flops_percent: String,
    pub flops_of: Option<Base>,
}

impl Unsent {
    pub(super) fn masked(&self) -> Self {
        let [text, new_key, memory_percent, flops_percent] =
            [&self.text, &self.new_key, &self.memory_percent, &self.flops_percent].map(|text| masked(text).into());
        Self { text, new_key, memory_percent, flops_percent, ..*self }
    }
}
