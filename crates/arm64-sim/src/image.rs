//! What is remembered of installed code, to patch it and to say where a fault is.

use std::collections::BTreeMap;
use std::sync::Arc;

use arm64_asm::{Code, CodeMap, PatchPoints, Platform};

pub(crate) struct Image {
    pub map: Arc<CodeMap>,
    pub platform: Platform,
    pub patch_points: PatchPoints,
    /// The offsets of the patch points, in order.
    patchable: Box<[usize]>,
}

impl Image {
    pub fn of(code: &Code) -> Self {
        let mut patchable = Box::from_iter(code.patch_points().iter().map(|it| it.offset()));
        patchable.sort_unstable();
        Self {
            map: CodeMap::of(code),
            platform: code.platform(),
            patch_points: PatchPoints::of(code),
            patchable,
        }
    }

    /// Among `images`, by their addresses: the one that holds `pc`, and the offset in it.
    pub fn find(images: &BTreeMap<u64, Arc<Self>>, pc: u64) -> Option<(Arc<Self>, usize)> {
        let (start, image) = images.range(..=pc).next_back()?;
        let offset = (pc - start) as usize;
        (offset < image.size()).then(|| (Arc::clone(image), offset))
    }

    pub fn size(&self) -> usize {
        self.map.size()
    }

    pub fn is_patchable(&self, offset: usize) -> bool {
        self.patchable.binary_search(&offset).is_ok()
    }
}
