//! Undo and redo.

use std::sync::Arc;

const MOST_STEPS: usize = 200;
/// The most text that all steps may hold together. A parsed document takes several times as much memory.
const MOST_BYTES: usize = 24 << 20;

#[derive(Debug)]
struct Moment<T> {
    item: Arc<T>,
    /// A number that all edits of one opened item share.
    opening: u32,
    bytes: usize,
}

#[derive(Debug)]
pub struct History<T> {
    now: Moment<T>,
    past: Vec<Moment<T>>,
    future: Vec<Moment<T>>,
    /// The input that made the last step. Further keys in it extend that step.
    source: Option<String>,
}

impl<T: PartialEq> History<T> {
    pub fn new(item: Arc<T>, opening: u32) -> Self {
        Self { now: Moment { item, opening, bytes: 0 }, past: Vec::new(), future: Vec::new(), source: None }
    }

    pub fn now(&self) -> &Arc<T> {
        &self.now.item
    }

    pub fn opening(&self) -> u32 {
        self.now.opening
    }

    /// `bytes` is about the size of its text, where that can be large.
    pub fn edit(&mut self, item: T, bytes: usize, source: Option<&str>) {
        if item != *self.now.item {
            self.step(Moment { item: item.into(), opening: self.now.opening, bytes }, source);
        }
    }

    pub fn open(&mut self, item: Arc<T>, bytes: usize, opening: u32) {
        self.step(Moment { item, opening, bytes }, None);
    }

    fn step(&mut self, next: Moment<T>, source: Option<&str>) {
        let before = std::mem::replace(&mut self.now, next);
        if source.is_none() || source != self.source.as_deref() {
            self.past.push(before);
        }
        self.source = source.map(String::from);
        self.future.clear();
        while self.past.len() > MOST_STEPS || self.past.iter().map(|moment| moment.bytes).sum::<usize>() > MOST_BYTES {
            self.past.remove(0);
        }
    }

    /// The item before the input `source` began its step. If it has begun none, the item as it is now.
    pub fn before(&self, source: &str) -> &T {
        &self.past.last().filter(|_| self.source.as_deref() == Some(source)).unwrap_or(&self.now).item
    }

    pub fn end_step(&mut self) {
        self.source = None;
    }

    pub fn can(&self, way: Way) -> bool {
        !if way == Way::Undo { &self.past } else { &self.future }.is_empty()
    }

    pub fn go(&mut self, way: Way) {
        let (from, to) =
            if way == Way::Undo { (&mut self.past, &mut self.future) } else { (&mut self.future, &mut self.past) };
        to.extend(from.pop().map(|other| std::mem::replace(&mut self.now, other)));
        self.end_step();
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Way {
    Undo,
    Redo,
}
