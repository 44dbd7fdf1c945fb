//! Python's pickle format, protocols 2 to 5, as data only. An opcode that would import or call anything is refused.
//!
//! serde-pickle copies a value each time that it is referred to, and recurses, so a small file can exhaust the memory or
//! the stack. Here values lie in one flat table and refer to each other by index.

/// Lists and dicts that may be open at once.
const MOST_DEPTH: usize = 64;
/// A dict is searched for a key among its first so many.
const MOST_KEYS: usize = 64;
/// Progress is reported after each so many bytes.
const STRIDE: usize = 1 << 21;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PickleError {
    CutShort,
    /// With the offset of the opcode.
    Damaged(usize),
    HoldsObjects,
    TooDeep,
    TooManyValues,
}

type Id = u32;

enum Node<'a> {
    Integer(i64),
    Text(&'a [u8]),
    /// A list, a tuple or a set.
    List(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    /// None, a float, bytes, or an integer of more than 64 bits.
    Other,
}

pub struct Pickle<'a> {
    nodes: Vec<Node<'a>>,
    root: Id,
}

#[derive(Clone, Copy)]
pub struct Value<'a> {
    nodes: &'a [Node<'a>],
    id: Id,
}

pub fn is_pickle(bytes: &[u8]) -> bool {
    matches!(bytes, [0x80, 2..=5, ..])
}

impl<'a> Pickle<'a> {
    /// Its values may take `most_bytes` of memory. `progress` is told the share that has been read.
    pub fn read(bytes: &'a [u8], most_bytes: usize, progress: &dyn Fn(f64)) -> Result<Self, PickleError> {
        let mut machine = Machine { bytes, room: most_bytes, ..Machine::default() };
        let mut reported = 0;
        loop {
            if let Some(root) = machine.step()? {
                return Ok(Self { nodes: machine.nodes, root });
            }
            if machine.at > reported + STRIDE {
                reported = machine.at;
                progress(reported as f64 / bytes.len() as f64);
            }
        }
    }

    pub fn root(&self) -> Value<'_> {
        Value { nodes: &self.nodes, id: self.root }
    }
}

impl<'a> Value<'a> {
    fn node(self) -> &'a Node<'a> {
        &self.nodes[self.id as usize]
    }

    /// A boolean is 0 or 1.
    pub fn integer(self) -> Option<i64> {
        if let Node::Integer(value) = self.node() { Some(*value) } else { None }
    }

    pub fn is_text(self, wanted: &str) -> bool {
        matches!(self.node(), Node::Text(text) if *text == wanted.as_bytes())
    }

    /// None if it is longer than `most_bytes`.
    pub fn text(self, most_bytes: usize) -> Option<&'a str> {
        let Node::Text(text) = self.node() else { return None };
        Some(*text).filter(|text| text.len() <= most_bytes).and_then(|text| std::str::from_utf8(text).ok())
    }

    /// Empty for anything but a list.
    pub fn items(self) -> impl ExactSizeIterator<Item = Self> + Clone {
        let ids = if let Node::List(ids) = self.node() { &ids[..] } else { &[] };
        ids.iter().map(move |&id| Self { id, ..self })
    }

    /// Empty for anything but a dict.
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let ids = if let Node::Dict(ids) = self.node() { &ids[..] } else { &[] };
        ids.as_chunks().0.iter().take(MOST_KEYS).map(move |&[key, id]| (Self { id: key, ..self }, Self { id, ..self }))
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.members().find(|(name, _)| name.is_text(key)).map(|(_, value)| value)
    }
}

/// The stack machine of Python's Lib/pickletools.py.
#[derive(Default)]
struct Machine<'a> {
    bytes: &'a [u8],
    at: usize,
    /// Where the latest opcode stands.
    opcode_at: usize,
    /// The memory that is left.
    room: usize,
    nodes: Vec<Node<'a>>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: Vec<Id>,
}

type Read<T> = Result<T, PickleError>;

impl<'a> Machine<'a> {
    /// Gives the root after the last opcode.
    fn step(&mut self) -> Read<Option<Id>> {
        self.opcode_at = self.at;
        match self.take(1)?[0] {
            b'.' => return self.pop().map(Some),
            // PROTO and FRAME.
            0x80 => _ = self.take(1)?,
            0x95 => _ = self.take(8)?,
            b'(' if self.marks.len() == MOST_DEPTH => return Err(PickleError::TooDeep),
            b'(' => self.marks.push(self.stack.len()),

            // NONE, NEWTRUE, NEWFALSE and BINFLOAT.
            b'N' => self.add(Node::Other)?,
            0x88 => self.add(Node::Integer(1))?,
            0x89 => self.add(Node::Integer(0))?,
            b'G' => self.take(8).and_then(|_| self.add(Node::Other))?,
            // BININT1, BININT2, BININT and LONG1.
            b'K' => self.count(1).and_then(|value| self.add(Node::Integer(value as i64)))?,
            b'M' => self.count(2).and_then(|value| self.add(Node::Integer(value as i64)))?,
            b'J' => self.take(4).and_then(|bytes| self.add(signed(bytes)))?,
            0x8A => self.counted(1).and_then(|bytes| self.add(signed(bytes)))?,
            // SHORT_BINUNICODE, BINUNICODE, SHORT_BINBYTES and BINBYTES.
            0x8C => self.counted(1).and_then(|text| self.add(Node::Text(text)))?,
            b'X' => self.counted(4).and_then(|text| self.add(Node::Text(text)))?,
            b'C' => self.counted(1).and_then(|_| self.add(Node::Other))?,
            b'B' => self.counted(4).and_then(|_| self.add(Node::Other))?,

            // EMPTY_LIST, EMPTY_TUPLE, EMPTY_SET and EMPTY_DICT.
            b']' | b')' | 0x8F => self.add(Node::List(Vec::new()))?,
            b'}' => self.add(Node::Dict(Vec::new()))?,
            // TUPLE1 to TUPLE3, and TUPLE.
            opcode @ 0x85..=0x87 => self.tuple(self.last(usize::from(opcode - 0x84))?)?,
            b't' => self.mark().and_then(|from| self.tuple(from))?,
            // APPEND and SETITEM; APPENDS, SETITEMS and ADDITEMS.
            b'a' => self.fill(self.last(1)?)?,
            b's' => self.fill(self.last(2)?)?,
            b'e' | b'u' | 0x90 => self.mark().and_then(|from| self.fill(from))?,

            // MEMOIZE, BINPUT and LONG_BINPUT; BINGET and LONG_BINGET.
            0x94 => self.remember(self.memo.len())?,
            b'q' => self.count(1).and_then(|index| self.remember(index))?,
            b'r' => self.count(4).and_then(|index| self.remember(index))?,
            b'h' => self.count(1).and_then(|index| self.recall(index))?,
            b'j' => self.count(4).and_then(|index| self.recall(index))?,

            // GLOBAL, REDUCE, BUILD, INST, OBJ, the persistent ids, NEWOBJ, the extensions, NEWOBJ_EX and STACK_GLOBAL.
            b'c' | b'R' | b'b' | b'i' | b'o' | b'P' | b'Q' | 0x81..=0x84 | 0x92 | 0x93 => {
                return Err(PickleError::HoldsObjects);
            }
            _ => return Err(self.damaged()),
        }
        Ok(None)
    }

    fn damaged(&self) -> PickleError {
        PickleError::Damaged(self.opcode_at)
    }

    fn take(&mut self, length: usize) -> Read<&'a [u8]> {
        let taken = self.bytes[self.at..].get(..length).ok_or(PickleError::CutShort)?;
        self.at += length;
        Ok(taken)
    }

    /// An unsigned number of so many bytes, the lowest first.
    fn count(&mut self, width: usize) -> Read<usize> {
        Ok(self.take(width)?.iter().rfold(0, |value, &byte| value << 8 | usize::from(byte)))
    }

    /// Bytes that follow their own count.
    fn counted(&mut self, width: usize) -> Read<&'a [u8]> {
        self.count(width).and_then(|length| self.take(length))
    }

    fn spend(&mut self, bytes: usize) -> Read<()> {
        self.room = self.room.checked_sub(bytes).ok_or(PickleError::TooManyValues)?;
        Ok(())
    }

    /// A reference is paid for once, since it only moves from the stack into a list or a dict.
    fn push(&mut self, id: Id) -> Read<()> {
        self.spend(size_of::<Id>())?;
        self.stack.push(id);
        Ok(())
    }

    fn add(&mut self, node: Node<'a>) -> Read<()> {
        self.spend(size_of::<Node>())?;
        self.nodes.push(node);
        self.push(self.nodes.len() as Id - 1)
    }

    fn pop(&mut self) -> Read<Id> {
        self.stack.pop().ok_or(self.damaged())
    }

    /// Where the last so many values of the stack start.
    fn last(&self, count: usize) -> Read<usize> {
        self.stack.len().checked_sub(count).ok_or(self.damaged())
    }

    /// Where the values since the latest mark start.
    fn mark(&mut self) -> Read<usize> {
        self.marks.pop().filter(|&from| from <= self.stack.len()).ok_or(self.damaged())
    }

    fn tuple(&mut self, from: usize) -> Read<()> {
        let items = self.stack.drain(from..).collect();
        self.add(Node::List(items))
    }

    /// Moves the top of the stack into the list or dict under it.
    fn fill(&mut self, from: usize) -> Read<()> {
        let damaged = self.damaged();
        let container = self.stack[from.checked_sub(1).ok_or(damaged)?];
        let (Node::List(ids) | Node::Dict(ids)) = &mut self.nodes[container as usize] else { return Err(damaged) };
        ids.extend(self.stack.drain(from..));
        Ok(())
    }

    /// Python numbers its memo from 0 with no gaps.
    fn remember(&mut self, index: usize) -> Read<()> {
        self.spend(size_of::<Id>())?;
        let top = self.stack.last().filter(|_| index == self.memo.len()).ok_or(self.damaged())?;
        self.memo.push(*top);
        Ok(())
    }

    fn recall(&mut self, index: usize) -> Read<()> {
        self.push(*self.memo.get(index).ok_or(self.damaged())?)
    }
}

/// Two's complement, the lowest byte first.
fn signed(bytes: &[u8]) -> Node<'static> {
    let sign = if bytes.last().is_some_and(|&byte| byte >= 0x80) { -1 } else { 0 };
    match bytes.len() {
        ..=8 => Node::Integer(bytes.iter().rfold(sign, |value, &byte| value << 8 | i64::from(byte))),
        _ => Node::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::{Pickle, PickleError};

    fn read(body: &[u8], most_bytes: usize) -> Result<Vec<Option<i64>>, PickleError> {
        let bytes = [b"\x80\x04", body].concat();
        Ok(Pickle::read(&bytes, most_bytes, &|_| ())?.root().items().map(|item| item.integer()).collect())
    }

    /// What Python writes for `[0, 255, 65535, -1, 2**31, -2**40, 2**70, True, None, 0.5]`.
    #[test]
    fn integers_keep_their_sign_and_size() {
        let body =
            b"]\x94(K\x00K\xffM\xff\xffJ\xff\xff\xff\xff\x8a\x05\x00\x00\x00\x80\x00\x8a\x06\x00\x00\x00\x00\x00\xff\
                     \x8a\x09\x00\x00\x00\x00\x00\x00\x00\x00@\x88NG?\xe0\x00\x00\x00\x00\x00\x00e.";
        let whole = [0, 255, 65535, -1, 1 << 31, -1 << 40].map(Some);
        assert_eq!(read(body, 1000).unwrap(), [&whole[..], &[None, Some(1), None, None]].concat());
    }

    #[test]
    fn memory_is_bounded_and_neither_depth_nor_sharing_adds_to_it() {
        assert_eq!(read(&[b'N'; 100_000], 1 << 20), Err(PickleError::TooManyValues));
        // Each tuple holds the one before it twice: 2^200 values, if they were copied.
        let doubled: Vec<u8> = (0..200).flat_map(|index| [0x94, b'h', index, 0x86]).collect();
        assert_eq!(read(&[b"N", &doubled[..], b"."].concat(), 1 << 20).unwrap().len(), 2);
        let deep = [b"N", &[0x85; 1_000_000][..], b"."].concat();
        assert_eq!(read(&deep, 1 << 30).unwrap().len(), 1);
        assert_eq!(read(b"]\x94h\x00a.", 1000).unwrap(), [None], "a list that holds itself");
        assert_eq!(read(b"Nr\xff\xff\xff\xff.", 1000), Err(PickleError::Damaged(3)));
        assert_eq!(read(b"X\xff\xff\xff\xffabc.", 1000), Err(PickleError::CutShort));
    }
}
