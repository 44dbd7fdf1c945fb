//! Memos behind one type. Leptos compiles a memo's machinery again for each type of value, at about 1 kB of download.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use leptos::prelude::*;

type Erased = Arc<dyn Any + Send + Sync>;
type Compute = Box<dyn Fn(Option<&Erased>) -> Erased + Send + Sync>;

pub struct Derived<T> {
    memo: Memo<Erased>,
    value: PhantomData<fn() -> T>,
}

fn memo(compute: Compute) -> Memo<Erased> {
    Memo::new_with_compare(compute, |before, after| {
        before.zip(after).is_none_or(|(one, other)| !Arc::ptr_eq(one, other))
    })
}

fn typed<T: Any + Send + Sync>(value: Erased) -> Arc<T> {
    value.downcast().unwrap_or_else(|_| unreachable!("a Derived<T> is only ever given a T"))
}

impl<T: Any + Send + Sync> Derived<T> {
    /// `compute` gets the earlier value. Returning that very one tells the readers that nothing has changed.
    pub fn keeping(compute: impl Fn(Option<Arc<T>>) -> Arc<T> + Send + Sync + 'static) -> Self {
        Self { memo: memo(Box::new(move |earlier| compute(earlier.cloned().map(typed)))), value: PhantomData }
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
        typed(self.memo.get())
    }

    pub fn read_untracked(self) -> Arc<T> {
        typed(self.memo.get_untracked())
    }

    pub fn get(self) -> T
    where
        T: Clone,
    {
        T::clone(&self.read())
    }
}

impl<T> Clone for Derived<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Derived<T> {}
