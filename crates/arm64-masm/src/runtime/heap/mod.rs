//! Objects: allocating them, inspecting them, and keeping a collector informed.

mod allocation;
mod assertions;
mod barrier_filter;
mod barrier_stub;
mod cards;
mod contexts;
mod dictionaries;
mod elements;
mod enum_cache;
mod fields;
mod map_field;
mod maps;
mod marking;
mod marks;
mod mementos;
mod numbers;
mod old_values;
mod prototypes;
mod ref_counts;
mod spaces;
mod store_buffer;
mod string_types;
mod strings;
mod types;
mod write_barrier;

pub use allocation::AllocationSpace;
pub use barrier_filter::BarrierFilter;
pub use cards::{CardMarking, CardTable};
pub use contexts::{AccessCheckLayout, ContextLayout, GlobalLayout};
pub use dictionaries::NumberDictionary;
pub use elements::{ArrayMaps, ElementsLayout};
pub use enum_cache::{EmptyElements, EnumCacheLayout};
pub use maps::{DeprecationLayout, DescriptorLayout, ObjectLayout};
pub use marking::{Color, DataObjects, ExternalStrings, MarkingLayout};
pub use mementos::MementoLayout;
pub use numbers::{HeapNumberLayout, NumberLayout, NumberStringCache};
pub use prototypes::{
    BoundFunctions, ConstructorLayout, FunctionPrototypeLayout, NonInstancePrototype,
    PrototypeChain,
};
pub use ref_counts::RefCounts;
pub use spaces::{NewSpace, PageLayout};
pub use store_buffer::{StoreBuffer, StoreBufferEnd};
pub use string_types::{StringEncoding, StringTypes, TypePattern, UniqueNames};
pub use strings::{HashIndex, IndirectString, SequentialString, StringHash, StringLayout};
pub use types::TypeLayout;
pub use write_barrier::{BarrierAction, WriteBarrier};
