//! What is read from a trace.

use std::collections::HashMap;

use itertools::Itertools;

use super::events::{Event, Request, Trace};
use crate::estimator::cost::allocator::{self, SMALL};
use crate::estimator::cost::breakdown::{MemoryBreakdown, MemoryPart, Moment};
use crate::estimator::cost::inventory::{Allocated, Entry, Inventory};

/// The highest point of a moment.
struct High {
    moment: Moment,
    live: MemoryBreakdown,
    /// How many events lead up to it.
    events: usize,
}

/// The first request that a GPU cannot serve.
#[derive(Debug, Clone)]
pub struct Failure {
    pub tensor: Entry,
    pub moment: Moment,
    /// What the other tensors take then.
    pub live_bytes: f64,
    /// What the allocator holds beside them, in gaps that are too small for this one.
    pub gap_bytes: f64,
}

impl Failure {
    /// Whether it would have fitted but for the gaps.
    pub fn is_for_gaps(&self, capacity_bytes: f64) -> bool {
        self.live_bytes + self.tensor.bytes <= capacity_bytes
    }
}

impl<'a> Trace<'a> {
    /// In the order in which the moments first come.
    fn highs(&self) -> Vec<High> {
        let (mut highs, mut places, mut now) = (Vec::<High>::new(), HashMap::new(), 0);
        let (mut requests, mut live) = (Vec::<Request>::new(), MemoryBreakdown::default());
        for (index, &event) in self.events.iter().enumerate() {
            match event {
                Event::Enter(moment) => {
                    now = *places.entry(moment).or_insert_with(|| {
                        highs.push(High { moment, live: MemoryBreakdown::default(), events: 0 });
                        highs.len() - 1
                    });
                }
                Event::Allocate(request) => {
                    live = live.with(request.part, request.bytes);
                    requests.push(request);
                }
                Event::Become(id, part, _) => {
                    let request = &mut requests[id];
                    live = live.with(request.part, -request.bytes).with(part, request.bytes);
                    request.part = part;
                }
                Event::Free(id) => live = live.with(requests[id].part, -requests[id].bytes),
                Event::Rest => {}
            }
            if matches!(event, Event::Allocate(_) | Event::Rest) && live.total() > highs[now].live.total() {
                (highs[now].live, highs[now].events) = (live, index + 1);
            }
        }
        highs
    }

    /// The highest point of each moment.
    pub fn timeline(&self) -> Vec<(Moment, MemoryBreakdown)> {
        self.highs().into_iter().map(|high| (high.moment, high.live)).collect()
    }

    /// The tensors that are alive at the highest point of that moment.
    pub fn inventory(&self, moment: Moment) -> Inventory {
        let events = self.highs().iter().find(|high| high.moment == moment).map_or(0, |high| high.events);
        let mut alive: Vec<Option<Request>> = Vec::new();
        for &event in &self.events[..events] {
            match event {
                Event::Allocate(request) => alive.push(Some(request)),
                Event::Become(id, part, content) => alive[id] = alive[id].map(|old| Request { part, content, ..old }),
                Event::Free(id) => alive[id] = None,
                Event::Enter(_) | Event::Rest => {}
            }
        }
        alive.iter().flatten().map(Request::entry).collect()
    }

    /// For each size, the most bytes that are alive at once of the tensors that do not outlast a micro-batch's passes.
    pub fn most_by_size(&self) -> HashMap<u64, f64> {
        let (mut now, mut made, mut changes) = (Moment::Loading, Vec::new(), Vec::new());
        for (index, &event) in self.events.iter().enumerate() {
            match event {
                Event::Enter(moment) => now = moment,
                // Our buffers are sums, and no single blocks.
                Event::Allocate(Request { part, bytes, .. }) => {
                    made.push((now.is_in_micro_batch() && part != MemoryPart::Buffers).then_some((index, bytes)))
                }
                Event::Free(id) => {
                    let brief = made[id].filter(|_| now.is_in_micro_batch());
                    changes.extend(brief.into_iter().flat_map(|(birth, bytes)| [(birth, bytes), (index, -bytes)]))
                }
                Event::Become(..) | Event::Rest => {}
            }
        }
        let in_order =
            changes.into_iter().sorted_by_key(|(index, _)| *index).map(|(_, bytes)| (bytes.abs() as u64, bytes));
        let sums = in_order
            .into_grouping_map()
            .fold((0.0, 0.0), |(live, most), _, bytes| (live + bytes, f64::max(most, live + bytes)));
        sums.into_iter().map(|(size, (_, most))| (size, most)).collect()
    }

    pub fn weights_by_size(&self) -> HashMap<u64, f64> {
        let weights = self.requests().filter(|(_, request)| request.part == MemoryPart::Weights);
        weights.map(|(_, request)| (request.bytes as u64, request.bytes)).into_grouping_map().sum()
    }

    fn requests(&self) -> impl Iterator<Item = (Moment, &Request<'a>)> {
        let mut now = Moment::Loading;
        self.events.iter().filter_map(move |event| match event {
            Event::Allocate(request) => Some((now, request)),
            Event::Enter(moment) => {
                now = *moment;
                None
            }
            Event::Become(..) | Event::Free(_) | Event::Rest => None,
        })
    }

    /// Every request, whether or not it is alive at the peak.
    pub fn allocations(&self) -> impl Iterator<Item = Allocated> {
        self.requests().map(|(moment, request)| Allocated { tensor: request.entry(), moment })
    }

    /// Without the small requests: those have a pool of their own, which loses next to nothing.
    pub fn for_allocator(&self) -> allocator::Trace {
        let (mut trace, mut large, mut count, mut live) = (allocator::Trace::default(), Vec::new(), 0, 0);
        for &event in &self.events {
            match event {
                Event::Allocate(request) if is_large(&request) => {
                    let bytes = request.bytes as u64;
                    large.push(Some((count, bytes)));
                    (count, live) = (count + 1, live + bytes);
                    trace.peak_bytes = trace.peak_bytes.max(live);
                    trace.events.push(allocator::Event::Allocate { bytes, stream: request.stream as u8 });
                }
                Event::Allocate(_) => large.push(None),
                Event::Free(id) => {
                    if let Some((number, bytes)) = large[id] {
                        live -= bytes;
                        trace.events.push(allocator::Event::Free(number));
                    }
                }
                Event::Enter(_) | Event::Become(..) | Event::Rest => {}
            }
        }
        trace
    }

    /// `leaves_gaps` is false for expandable segments.
    pub fn first_failure(&self, capacity_bytes: f64, leaves_gaps: bool) -> Option<Failure> {
        let failed = self.for_allocator().first_failure(capacity_bytes as u64, leaves_gaps)?;
        let (moment, request) =
            self.requests().filter(|(_, request)| is_large(request)).nth(failed.request as usize)?;
        let (live_bytes, gap_bytes) = (failed.live_bytes as f64, failed.gap_bytes as f64);
        Some(Failure { tensor: request.entry(), moment, live_bytes, gap_bytes })
    }
}

fn is_large(request: &Request) -> bool {
    request.bytes > SMALL as f64
}
