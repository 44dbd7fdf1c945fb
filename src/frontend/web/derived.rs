//! A memo whose value is shared, so that readers need not clone it or hold a lock on it.

use std::sync::Arc;

use leptos::prelude::*;

pub struct Derived<T: Send + Sync + 'static>(Memo<Arc<T>>);

impl<T: Send + Sync + 'static> Derived<T> {
    /// `compute` gets the earlier value. Returning that very one tells the readers that nothing has changed.
    pub fn keeping(compute: impl Fn(Option<Arc<T>>) -> Arc<T> + Send + Sync + 'static) -> Self {
        Self(Memo::new_with_compare(
            move |earlier| compute(earlier.cloned()),
            |before, after| before.zip(after).is_none_or(|(one, other)| !Arc::ptr_eq(one, other)),
        ))
    }

    /// Wakes its readers whenever it is computed.
    pub fn always(compute: impl Fn() -> T + Send + Sync + 'static) -> Self {
        Self::keeping(move |_| Arc::new(compute()))
    }

    /// Wakes its readers only with a different value.
    pub fn new(compute: impl Fn() -> T + Send + Sync + 'static) -> Self
    where
        T: PartialEq,
    {
        Self::keeping(move |earlier| {
            let value = compute();
            earlier.filter(|earlier| **earlier == value).unwrap_or_else(|| Arc::new(value))
        })
    }

    pub fn read(self) -> Arc<T> {
        self.0.get()
    }

    pub fn read_untracked(self) -> Arc<T> {
        self.0.get_untracked()
    }

    pub fn get(self) -> T
    where
        T: Clone,
    {
        T::clone(&self.read())
    }
}

impl<T: Send + Sync + 'static> Clone for Derived<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Send + Sync + 'static> Copy for Derived<T> {}
