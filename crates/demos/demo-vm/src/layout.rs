//! The machine, as the generated code and Rust both see it.
//!
//! The first half is our own design: variables and objects. The second half tells the macros
//! about it, in one small struct for each topic.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

/// The words that x26 points to.
#[derive(Clone, Copy)]
pub enum Root {
    // Raw words. With the limit after the top, an allocation loads both in one instruction.
    Top,
    Limit,
    NurseryStart,
    BufferTop,
    BufferLimit,
    TopFrame,
    Handlers,
    StackLimit,
    /// The address of the [`Vm`](crate::runtime::Vm).
    Vm,
    /// A double on its way to Rust. On the stack, a collector might take it for a pointer.
    Unboxed,
    /// The position of the latest `throw`.
    ThrownAt,
    /// An exception that is ending the script, after which nothing is collected.
    Pending,

    // Permanent objects.
    Globals,
    Undefined,
    Null,
    True,
    False,
    /// What a global has until its declaration runs.
    Hole,
    /// The exception that stands for an error of the machine's own.
    Failure,
    /// The result that means "see `Pending`".
    Threw,
    NumberMap,
    StringMap,
    FunctionMap,
    ValuesMap,
    DoublesMap,
    MementoMap,
    EmptyObjectMap,
    SmiArrayMap,
    DoubleArrayMap,
    AnyArrayMap,
}

impl Root {
    pub const COUNT: u64 = Self::AnyArrayMap as u64 + 1;

    pub const fn address(self) -> Address {
        ROOTS.address(self as u16)
    }

    pub const fn word(self) -> Word {
        ROOTS.root(self as u16)
    }
}

/// What a map says that its objects are.
#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    /// `undefined`, `null` and `false`.
    Falsy,
    Number,
    String,
    Function,
    Array,
    Object,
    /// A [`list`] of values.
    Values,
    /// A [`list`] of raw doubles.
    Doubles,
    /// `true`, and what scripts never see and the collector never copies.
    Other,
}

impl Type {
    pub const ALL: [Self; 9] = {
        use Type::*;
        [
            Falsy, Number, String, Function, Array, Object, Values, Doubles, Other,
        ]
    };
}

/// How an array stores its elements. It only ever changes to a later kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Smi,
    Double,
    Any,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Smi, Self::Double, Self::Any];

    pub fn array_map(self) -> Root {
        [Root::SmiArrayMap, Root::DoubleArrayMap, Root::AnyArrayMap][self as usize]
    }
}

/// Every object begins with its map.
pub const MAP: u32 = 0;

/// Declares the offsets of the words after the map, and the size with it.
macro_rules! fields {
    ($(#[$doc:meta])* $object:ident: $($field:ident)*) => {
        $(#[$doc])*
        pub mod $object {
            fields!(@from 8, $($field)*);
        }
    };
    (@from $offset:expr, $field:ident $($rest:ident)*) => {
        pub const $field: u32 = $offset;
        fields!(@from $offset + 8, $($rest)*);
    };
    (@from $offset:expr,) => { pub const SIZE: u32 = $offset; };
}

fields! {
    /// An object's map is its `PARENT` and one more property, `NAME`, which makes `COUNT`. The
    /// `ENUM_CACHE` lists all their names. An array's has a `KIND`, and the map of its list.
    map: TYPE PARENT NAME COUNT PROTOTYPE ENUM_LENGTH ENUM_CACHE KIND LIST_MAP
}
fields! {
    /// Only for a number that is not a small integer.
    number: VALUE
}
fields! {
    /// So many bytes of UTF-8 follow.
    string: LENGTH
}
fields! {
    /// So many words follow. Those that are not in use are 0.
    list: CAPACITY
}
fields! {
    /// Both are raw.
    function: ENTRY PARAMETER_COUNT
}
fields! {
    /// The properties are a list.
    object: PROPERTIES
}
fields! {
    /// The elements are a list.
    array: LENGTH ELEMENTS
}
fields! {
    /// Lies directly after an array, until the collector moves that.
    memento: SITE
}
fields! {
    /// Belongs to an array literal: the map for its next array, and two raw counts for statistics.
    site: ARRAY_MAP ARRAYS LESSONS
}
fields! {
    /// Belongs to a `.name` in the source: the last map that it met, and the property's index there.
    cache: NAME SEEN_MAP INDEX
}

/// The offset of word `index` in a list, which is also the size of a list of so many.
pub const fn item(index: u32) -> u32 {
    list::SIZE + 8 * index
}

pub const NURSERY_BYTES: u64 = 1 << 20;
/// The enum length of a map whose names nobody has asked for yet.
pub const NO_ENUM_CACHE: u32 = 0xffff;

pub const ROOTS: RootTable = RootTable { register: X26 };
pub const SMI: SmiFormat = SmiFormat::Upper32;
pub const TAGGING: Tagging = Tagging {
    smi: SMI,
    heap_tag: 1,
};
pub const OBJECTS: ObjectLayout = ObjectLayout {
    tagging: TAGGING,
    map: MAP,
};
pub const TYPES: TypeLayout = TypeLayout {
    objects: OBJECTS,
    instance_type: BitField::in_smi(SMI, map::TYPE, 0, 8),
};
pub const KINDS: ElementsLayout = ElementsLayout {
    objects: OBJECTS,
    kind: BitField::in_smi(SMI, map::KIND, 0, 8),
};
pub const NUMBERS: HeapNumberLayout = HeapNumberLayout {
    objects: OBJECTS,
    map: Root::NumberMap.word(),
    value: number::VALUE,
    size: number::SIZE,
};
pub const NURSERY: AllocationSpace = AllocationSpace {
    top: Root::Top.address(),
    limit: Root::Limit.word(),
};
pub const MEMENTOS: MementoLayout = MementoLayout {
    objects: OBJECTS,
    array_size: array::SIZE,
    memento_size: memento::SIZE,
    memento_map: Root::MementoMap.word(),
    new_space_start: Root::NurseryStart.word(),
    top: NURSERY.top,
};
pub const ENUM_CACHES: EnumCacheLayout = EnumCacheLayout {
    chain: PrototypeChain {
        objects: OBJECTS,
        prototype: map::PROTOTYPE,
        null: Root::Null.word(),
    },
    enum_length: BitField::in_smi(SMI, map::ENUM_LENGTH, 0, 16),
    invalid_length: NO_ENUM_CACHE,
    elements: None,
};
pub const BARRIER: WriteBarrier = WriteBarrier {
    tagging: TAGGING,
    filter: BarrierFilter::OldToNew(NewSpace {
        start: Root::NurseryStart.word(),
        size: Word::Constant(NURSERY_BYTES),
    }),
    passes_object: false,
};
pub const STORE_BUFFER: StoreBuffer = StoreBuffer {
    top: Root::BufferTop.address(),
    end: StoreBufferEnd::Limit(Root::BufferLimit.word()),
};

/// Values are pushed one by one, so x28 is the stack pointer. There is no `this` and no closure.
pub const STACK: StackLayout = StackLayout {
    stack_pointer: X28,
    ..StackLayout::PLAIN
};
pub const EXITS: ExitLayout = ExitLayout {
    stack: STACK,
    top_frame: Root::TopFrame.address(),
    saved_context: None,
};
pub const HANDLERS: HandlerLayout = HandlerLayout {
    stack: STACK,
    head: Root::Handlers.address(),
    top_frame: Some(EXITS.top_frame),
    table: None,
};
pub const EXCEPTIONS: ExceptionLayout = ExceptionLayout {
    handlers: HANDLERS,
    pending: Root::Pending.address(),
    marker: Root::Threw.word(),
    uncatchable: Some(Root::Failure.word()),
};
pub const CALLEES: CalleeLayout = CalleeLayout {
    tagging: TAGGING,
    entry: function::ENTRY,
    context: None,
    shared: None,
    parameter_count: function::PARAMETER_COUNT,
};

/// The field at `offset` in the object that a register points to.
pub fn field(object: XReg, offset: u32) -> Mem {
    TAGGING.field(object, offset)
}
