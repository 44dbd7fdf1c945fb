//! Enums whose variants have fixed names in files, flags and JSON.

use super::spelling::alike;

pub trait Choice: Copy + 'static {
    const ALL: &'static [Self];
    const NAMES: &'static [&'static str];

    fn name(self) -> &'static str;

    /// What other tools call the same thing.
    fn synonyms(self) -> &'static [&'static str];

    /// The choice with this name or synonym, in any letter case or word style.
    fn spelt(text: &str) -> Option<Self> {
        let is_meant = |choice: &Self| choice.synonyms().iter().chain([&choice.name()]).any(|name| alike(name, text));
        Self::ALL.iter().copied().find(is_meant)
    }
}

/// Declares a `Choice`. A variant is `Variant = "name" | "synonym" | …`.
macro_rules! choices {
    (
        $(#[$about:meta])*
        pub enum $type:ident { $($(#[$meaning:meta])* $variant:ident = $name:literal $(| $synonym:literal)*,)+ }
    ) => {
        $(#[$about])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(test, derive(ts_rs::TS))]
        #[non_exhaustive]
        pub enum $type {
            $($(#[$meaning])* #[serde(rename = $name)] $variant,)+
        }

        impl $type {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),+];
            pub(crate) const NAMES: &[&str] = &[$($name),+];

            /// As JSON spells it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }

        impl $crate::common::choice::Choice for $type {
            const ALL: &'static [Self] = Self::ALL;
            const NAMES: &'static [&'static str] = Self::NAMES;

            fn name(self) -> &'static str {
                self.name()
            }

            fn synonyms(self) -> &'static [&'static str] {
                match self {
                    $(Self::$variant => &[$($synonym),*],)+
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str(self.name())
            }
        }
    };
}

pub(crate) use choices;
