//! Each block's life, and the peaks, from a history that may start in the middle of a run.

use std::collections::{BTreeMap, HashMap};

use super::history::{Action, History};

// These follow c10/cuda/CUDACachingAllocator.cpp.
const LEAST_BLOCK: u64 = 512;
/// A request up to this size is small. A large block is not split for a rest that is no larger.
pub const SMALL: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub struct Block {
    /// What was asked for, which is the tensor's size.
    pub bytes: u64,
    /// The block that it was given. PyTorch's `memory_allocated` adds these up.
    given_bytes: u64,
    /// The events that allocate and free it. None is before or after the recording.
    pub birth: Option<usize>,
    pub death: Option<usize>,
}

impl Block {
    /// Just after that event.
    pub fn is_alive_at(&self, event: usize) -> bool {
        self.birth.is_none_or(|birth| birth <= event) && self.death.is_none_or(|death| death > event)
    }
}

pub struct Blocks {
    pub all: Vec<Block>,
    /// The tensors' bytes after each event.
    pub live_bytes: Vec<u64>,
    pub peak_allocated_bytes: u64,
    pub peak_reserved_bytes: u64,
}

impl Blocks {
    pub fn of(history: &History) -> Self {
        let all = lives(history);
        let given = sums(&all, history.events.len(), |block| block.given_bytes);
        Self {
            live_bytes: sums(&all, history.events.len(), |block| block.bytes),
            peak_allocated_bytes: given.into_iter().max().unwrap_or(0),
            peak_reserved_bytes: peak_reserved(history),
            all,
        }
    }
}

/// What is alive after each event.
fn sums(blocks: &[Block], events: usize, bytes: impl Fn(&Block) -> u64) -> Vec<u64> {
    let mut changes = vec![0i128; events + 1];
    for block in blocks {
        changes[block.birth.unwrap_or(0)] += i128::from(bytes(block));
        changes[block.death.unwrap_or(events)] -= i128::from(bytes(block));
    }
    let running = changes[..events].iter().scan(0, |sum, change| {
        *sum += change;
        Some(*sum as u64)
    });
    running.collect()
}

/// Going back from the end, which is the one moment at which all segments are known.
fn peak_reserved(history: &History) -> u64 {
    let mut reserved = history.final_segments.iter().fold(0u64, |sum, (_, bytes)| sum.saturating_add(*bytes));
    let mut peak = reserved;
    for event in history.events.iter().rev() {
        match event.action {
            Action::Reserve => reserved = reserved.saturating_sub(event.bytes),
            Action::Return => reserved = reserved.saturating_add(event.bytes),
            _ => {}
        }
        peak = peak.max(reserved);
    }
    peak
}

fn lives(history: &History) -> Vec<Block> {
    let (mut blocks, mut alive) = (Vec::<Block>::new(), HashMap::new());
    let mut layout = Layout::of(history);
    for (index, event) in history.events.iter().enumerate() {
        match event.action {
            Action::Allocate => {
                let given_bytes = layout.place(event.address, event.bytes);
                alive.insert(event.address, blocks.len());
                blocks.push(Block { bytes: event.bytes, given_bytes, birth: Some(index), death: None });
            }
            Action::Free => match alive.remove(&event.address) {
                Some(block) => blocks[block].death = Some(index),
                None => {
                    let given_bytes = layout.rounded(event.bytes);
                    blocks.push(Block { bytes: event.bytes, given_bytes, birth: None, death: Some(index) })
                }
            },
            Action::Release => _ = layout.taken.remove(&event.address),
            Action::Reserve => _ = layout.segments.insert(event.address, event.bytes),
            Action::Return => _ = layout.segments.remove(&event.address),
            Action::OutOfMemory | Action::Other => {}
        }
    }
    let earlier = history.final_blocks.iter().filter(|block| !alive.contains_key(&block.address));
    blocks.extend(earlier.map(|own| Block {
        bytes: own.requested_bytes,
        given_bytes: own.bytes,
        birth: None,
        death: None,
    }));
    blocks
}

/// Where the blocks lie. An event gives only what was asked for, and a block's size depends on its neighbour.
struct Layout<'a> {
    history: &'a History<'a>,
    /// Sizes by address.
    taken: BTreeMap<u64, u64>,
    segments: BTreeMap<u64, u64>,
}

impl<'a> Layout<'a> {
    /// As it is when the recording starts.
    fn of(history: &'a History<'a>) -> Self {
        let mut taken: BTreeMap<u64, u64> =
            history.final_blocks.iter().map(|block| (block.address, block.bytes)).collect();
        let mut segments: BTreeMap<u64, u64> = history.final_segments.iter().copied().collect();
        for event in history.events.iter().rev() {
            match event.action {
                Action::Allocate => _ = taken.remove(&event.address),
                Action::Release => _ = taken.insert(event.address, event.bytes),
                Action::Reserve => _ = segments.remove(&event.address),
                Action::Return => _ = segments.insert(event.address, event.bytes),
                Action::Free | Action::OutOfMemory | Action::Other => {}
            }
        }
        Self { history, taken, segments }
    }

    fn rounded(&self, bytes: u64) -> u64 {
        let power = bytes.max(1).ilog2();
        let divisions = &self.history.divisions;
        match divisions.get(power.saturating_sub(SMALL.ilog2()) as usize).or(divisions.last()) {
            Some(&count) if count > 1 && bytes > LEAST_BLOCK * count => bytes.next_multiple_of((1 << power) / count),
            _ => bytes.next_multiple_of(LEAST_BLOCK),
        }
    }

    /// Gives the block's size.
    fn place(&mut self, address: u64, bytes: u64) -> u64 {
        let rounded = self.rounded(bytes);
        let segment_end = self.segments.range(..=address).next_back().map(|(start, size)| start.saturating_add(*size));
        let neighbour = self.taken.range(address.saturating_add(1)..).next().map(|(start, _)| *start);
        let gap = segment_end.into_iter().chain(neighbour).min().map_or(0, |end| end.saturating_sub(address));
        let takes_gap = rounded > SMALL && !self.history.is_expandable && (rounded..=rounded + SMALL).contains(&gap);
        self.taken.insert(address, bytes);
        if takes_gap { gap } else { rounded }
    }
}
