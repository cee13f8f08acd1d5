//! What lies at an address, in code or in data.

use super::Binary;

/// All the symbols at one address, under the name of the first.
#[derive(Clone, Copy, Debug)]
pub(super) struct Object {
    symbol: u32,
    size: u32,
    /// The outermost object that it lies in, or itself.
    outer: u32,
}

impl Binary<'_> {
    fn start_of(&self, object: &Object) -> u64 {
        self.symbols[object.symbol as usize].address
    }

    /// Whether `object` holds `address`, which is not before it.
    fn covers(&self, object: &Object, address: u64) -> bool {
        address - self.start_of(object) < object.size.max(1).into()
    }

    fn find_objects(&self) -> Vec<Object> {
        let mut objects: Vec<Object> = Vec::with_capacity(self.symbols.sorted.len());
        let mut symbol = 0;
        for aliases in self.symbols.sorted.chunk_by(|a, b| a.address == b.address) {
            let size = aliases.iter().map(|alias| alias.size).max().unwrap_or(0);
            let around = objects.last().map(|last| last.outer);
            let around =
                around.filter(|&outer| self.covers(&objects[outer as usize], aliases[0].address));
            objects.push(Object {
                symbol,
                size,
                outer: around.unwrap_or(objects.len() as u32),
            });
            symbol += aliases.len() as u32;
        }
        objects
    }

    /// The last object that starts at or before `address`, and the outermost around that.
    fn objects_before(&self, address: u64) -> Option<[&Object; 2]> {
        let objects = self.objects.get_or_init(|| self.find_objects());
        let last =
            objects[..objects.partition_point(|object| self.start_of(object) <= address)].last()?;
        Some([last, &objects[last.outer as usize]])
    }

    fn object_at(&self, address: u64) -> Option<&Object> {
        self.objects_before(address)?
            .into_iter()
            .find(|object| self.covers(object, address))
    }

    /// Where the object starts whose symbols cover `address`.
    pub(crate) fn object_start(&self, address: u64) -> Option<u64> {
        self.object_at(address).map(|object| self.start_of(object))
    }

    /// A name and an offset by which llvm-bolt finds `address`, if it is in the binary.
    pub(crate) fn data_location(&self, address: u64) -> Option<(Vec<u8>, u64)> {
        let named = |object: &Object| {
            (
                self.symbols.name(object.symbol as usize),
                address - self.start_of(object),
            )
        };
        if let Some(object) = self.object_at(address) {
            return Some(named(object));
        }
        let slots = &self.slots[..self.slots.partition_point(|slot| slot.0 <= address)];
        if let Some((slot, name)) = slots.last().filter(|slot| address - slot.0 < 8) {
            return Some(([name, &b"@GOT"[..]].concat(), address - slot));
        }
        if let Some((function, offset)) = self.locate(address) {
            return Some((self.name(function), offset.into()));
        }
        let section = self.layout.section_at(address)?;
        let before = self.objects_before(address).map(|[_, outer]| outer);
        Some(
            match before.filter(|object| self.start_of(object) >= section.address) {
                Some(object) => named(object),
                None => (
                    format!("HOLEat{:#x}", section.address).into(),
                    address - section.address,
                ),
            },
        )
    }
}
