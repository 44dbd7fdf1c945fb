//! The macro that turns the list in keys.rs into types and tables.

use super::choices::{Mode, Objective};
use super::kinds::Domain;
use crate::common::json::Json;

/// What the form, the flags, the schema and the reference page need to know of a key.
pub struct Description {
    pub label: &'static str,
    pub help: &'static str,
    pub domain: Domain,
    /// Null where the key may be absent, is required, or follows from other keys.
    pub default: Json,
    pub group: Group,
}

/// Where a key has an effect.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Always,
    Training,
    /// Training with a `lora_rank`.
    Lora,
    /// Training with that objective.
    Grpo,
    /// Training with `images`.
    Images,
    Prefill,
}

impl Scope {
    pub fn only_mode(self) -> Option<Mode> {
        match self {
            Self::Always => None,
            Self::Training | Self::Lora | Self::Grpo | Self::Images => Some(Mode::Training),
            Self::Prefill => Some(Mode::Prefill),
        }
    }

    pub fn includes(self, mode: Mode) -> bool {
        self.only_mode().is_none_or(|only| only == mode)
    }

    /// Whether a run in its mode has what the keys of this scope act on.
    pub fn is_met_by(self, lora_rank: Option<f64>, objective: Objective, images: Option<f64>) -> bool {
        match self {
            Self::Lora => lora_rank.is_some(),
            Self::Grpo => objective == Objective::Grpo,
            Self::Images => images.is_some(),
            Self::Always | Self::Training | Self::Prefill => true,
        }
    }
}

/// The part of the page's form that holds a key.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Group {
    /// Always in view.
    Common,
    Adapters,
    Objective,
    Images,
    Parallel,
    Serving,
    Kernels,
    Numerics,
    Recomputation,
    Budget,
    Speed,
    Assumptions,
}

/// An entry is:
///
/// ```text
/// /// The help.
/// Variant name: Type = DEFAULT, KIND, "Label", Scope, Group;
/// ```
///
/// `DEFAULT` is `required`, `fixed(value)`, or `derived(expression)`, which may use the keys above it by name. `KIND`
/// is one of those in kinds.rs that reads a `Type`.
macro_rules! keys {
    ($(
        #[doc = $help:literal]
        $variant:ident $name:ident: $type:ty = $how:ident $(($default:expr))?, $kind:expr, $label:literal, $scope:ident, $group:ident;
    )+) => {
        /// A run with every key decided. A key outside its scope holds its default.
        #[derive(Debug, Clone, PartialEq)]
        pub struct Scenario {
            $(#[doc = $help] pub $name: $type,)+
        }

        /// The keys that an input gives.
        #[derive(Debug, Clone, PartialEq, Default)]
        pub struct Given {
            $(pub $name: Option<$type>,)+
        }

        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub enum Key {
            $($variant,)+
        }

        impl Key {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($name),)+
                }
            }

            pub fn description(self) -> Description {
                match self {
                    $(Self::$variant => Description {
                        label: $label,
                        help: $help.trim(),
                        domain: ValueKind::<$type>::domain(&$kind),
                        default: keys!(@shown $how $kind, $type $(, $default)?),
                        group: Group::$group,
                    },)+
                }
            }

            pub fn is_required(self) -> bool {
                match self {
                    $(Self::$variant => keys!(@is_required $how),)+
                }
            }

            pub fn scope(self) -> Scope {
                match self {
                    $(Self::$variant => Scope::$scope,)+
                }
            }
        }

        impl Given {
            /// Null counts as absent. Unknown keys are the caller's to refuse.
            pub fn read(scenario: &Json, problems: &mut Vec<Problem>) -> Self {
                Self {
                    $($name: GivenValue::of(scenario, stringify!($name))
                        .and_then(|entry| $kind.read(&entry).map_err(|all| problems.extend(all)).ok()),)+
                }
            }

            /// The keys that can be read.
            pub fn of(scenario: &Json) -> Self {
                Self::read(scenario, &mut Vec::new())
            }

            /// The value in its standard spelling, with a preset by its name; null if it is absent.
            pub fn spelling(&self, key: Key) -> Json {
                match key {
                    $(Key::$variant => self.$name.as_ref().map_or(Json::Null, |value| $kind.spelling(value)),)+
                }
            }

            pub fn has(&self, key: Key) -> bool {
                match key {
                    $(Key::$variant => self.$name.is_some(),)+
                }
            }

            pub fn remove(&mut self, key: Key) {
                match key {
                    $(Key::$variant => self.$name = None,)+
                }
            }

            /// Fills each absent key from `defaults`.
            pub fn or(self, defaults: Self) -> Self {
                Self { $($name: self.$name.or(defaults.$name),)+ }
            }

            /// None if a required key is absent.
            pub fn with_defaults(self) -> Option<Scenario> {
                $(let $name: $type = keys!(@decided $how self.$name $(, $default)?);)+
                Some(Scenario { $($name,)+ })
            }
        }

        impl Scenario {
            pub fn to_given(&self) -> Given {
                let scenario = self.clone();
                Given { $($name: Some(scenario.$name),)+ }
            }

            pub fn keys_differing_from(&self, other: &Self) -> Vec<Key> {
                let mut keys = Vec::new();
                $(if self.$name != other.$name {
                    keys.push(Key::$variant);
                })+
                keys
            }

            /// The value in full, whether or not it has an effect.
            pub(super) fn written(&self, key: Key) -> Json {
                match key {
                    $(Key::$variant => $kind.write(&self.$name),)+
                }
            }
        }
    };

    (@decided required $given:expr) => { $given? };
    (@decided $how:ident $given:expr, $default:expr) => { match $given { Some(given) => given, None => $default } };
    (@shown fixed $kind:expr, $type:ty, $default:expr) => { ValueKind::<$type>::spelling(&$kind, &$default) };
    (@shown $how:ident $($rest:tt)*) => { Json::Null };
    (@is_required required) => { true };
    (@is_required $how:ident) => { false };
}

pub(super) use keys;
