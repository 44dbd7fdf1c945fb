//! What a sequence of allocations and frees needs of a GPU.

mod blocks;
mod loss;
mod pool;
#[cfg(test)]
mod tests;

use self::blocks::CachingAllocator;
pub use self::blocks::SMALL;
pub use self::loss::{Loss, MOST_REPLAYED_BYTES};

/// Requests are numbered in their order.
pub type RequestId = u32;

#[derive(Debug, Clone, Copy)]
pub enum Event {
    Allocate { bytes: u64, stream: u8 },
    Free(RequestId),
}

#[derive(Debug, Default)]
pub struct Trace {
    pub events: Vec<Event>,
    /// The most bytes that were alive at once.
    pub peak_bytes: u64,
}

/// A request that found no room.
pub struct Failed {
    pub request: RequestId,
    pub live_bytes: u64,
    /// What was reserved beside the live bytes, after the cache was given back.
    pub gap_bytes: u64,
}

impl Trace {
    /// Without `leaves_gaps`, the tensors alone must fit.
    pub fn first_failure(&self, capacity: u64, leaves_gaps: bool) -> Option<Failed> {
        let (mut allocator, mut blocks, mut live_bytes) = (CachingAllocator::default(), Vec::new(), 0);
        for &event in &self.events {
            match event {
                Event::Allocate { bytes, stream } => {
                    let block = allocator.allocate(bytes, stream, if leaves_gaps { capacity } else { u64::MAX });
                    let Some(block) = block.ok().filter(|_| live_bytes + bytes <= capacity) else {
                        let gap_bytes = if leaves_gaps { allocator.reserved_bytes() - live_bytes } else { 0 };
                        return Some(Failed { request: blocks.len() as RequestId, live_bytes, gap_bytes });
                    };
                    blocks.push((block, bytes));
                    live_bytes += bytes;
                }
                Event::Free(request) => {
                    let (block, bytes) = blocks[request as usize];
                    allocator.free(block);
                    live_bytes -= bytes;
                }
            }
        }
        None
    }

    /// The most that the allocator holds on a GPU of this capacity, which is all of it if the run does not complete.
    pub fn peak_reserved(&self, capacity: u64) -> u64 {
        let (mut allocator, mut blocks, mut peak) = (CachingAllocator::default(), Vec::new(), 0);
        for &event in &self.events {
            match event {
                Event::Allocate { bytes, stream } => {
                    let Ok(block) = allocator.allocate(bytes, stream, capacity) else { return capacity };
                    blocks.push(block);
                    peak = peak.max(allocator.reserved_bytes());
                }
                Event::Free(request) => allocator.free(blocks[request as usize]),
            }
        }
        peak
    }

    /// The least capacity on which it completes, to half a percent. A larger GPU can fail where a smaller one does not,
    /// since it gives its cache back at other moments, so this is one such edge.
    pub fn least_capacity(&self) -> u64 {
        let (mut fails, mut completes) = (self.peak_bytes, self.capacity_grown_from(self.peak_bytes));
        while completes - fails > (self.peak_bytes / 200).max(1) {
            let middle = fails.midpoint(completes);
            if self.first_failure(middle, true).is_none() { completes = middle } else { fails = middle }
        }
        completes
    }

    /// The capacity that it ends with, if each request that fails is given just what it lacks.
    fn capacity_grown_from(&self, mut capacity: u64) -> u64 {
        let (mut allocator, mut blocks) = (CachingAllocator::default(), Vec::with_capacity(self.events.len() / 2));
        for &event in &self.events {
            match event {
                Event::Allocate { bytes, stream } => loop {
                    match allocator.allocate(bytes, stream, capacity) {
                        Ok(block) => break blocks.push(block),
                        Err(needed) => capacity = needed,
                    }
                },
                Event::Free(request) => allocator.free(blocks[request as usize]),
            }
        }
        capacity
    }
}
