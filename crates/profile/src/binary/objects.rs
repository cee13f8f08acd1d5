//! What lies at an address, in code or in data.

use super::Binary;

/// All the symbols at one address, under the name of the first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Object {
    pub address: u64,
    pub size: u64,
    symbol: u32,
    /// The outermost object that it lies in, or itself.
    outer: u32,
}

impl Object {
    fn contains(&self, address: u64) -> bool {
        address == self.address || address - self.address < self.size
    }
}

impl Binary<'_> {
    fn objects_up_to(&self, address: u64) -> &[Object] {
        let objects = self.objects.get_or_init(|| {
            let mut objects: Vec<Object> = Vec::new();
            let mut symbol = 0;
            for aliases in self.symbols.sorted.chunk_by(|a, b| a.address == b.address) {
                let address = aliases[0].address;
                let size = aliases.iter().map(|alias| alias.size).max().unwrap_or(0);
                let around = objects.last().map(|last| last.outer);
                let around = around.filter(|&outer| objects[outer as usize].contains(address));
                objects.push(Object {
                    address,
                    size,
                    symbol,
                    outer: around.unwrap_or(objects.len() as u32),
                });
                symbol += aliases.len() as u32;
            }
            objects
        });
        &objects[..objects.partition_point(|object| object.address <= address)]
    }

    /// The object whose symbols cover `address`.
    pub(crate) fn object_at(&self, address: u64) -> Option<&Object> {
        let objects = self.objects_up_to(address);
        let last = objects.last()?;
        [last, &objects[last.outer as usize]]
            .into_iter()
            .find(|object| object.contains(address))
    }

    /// A name and an offset by which llvm-bolt finds `address`, if it is in the binary.
    pub(crate) fn data_location(&self, address: u64) -> Option<(Vec<u8>, u64)> {
        let named = |object: &Object| {
            (
                self.symbols.name(object.symbol as usize),
                address - object.address,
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
        let objects = self.objects_up_to(address);
        let before = objects.last().map(|last| &objects[last.outer as usize]);
        Some(
            match before.filter(|object| object.address >= section.address) {
                Some(object) => named(object),
                None => (
                    format!("HOLEat{:#x}", section.address).into(),
                    address - section.address,
                ),
            },
        )
    }
}
