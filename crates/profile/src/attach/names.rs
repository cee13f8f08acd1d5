//! Finds the function that each name in a profile stands for.

use exegete_fdata::lto_prefix;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::binary::{Binary, FunctionId, Place};

/// How many functions with one prefix are tried for a name, which keeps the work linear.
const MOST_TRIED: usize = 256;

/// For each name, the places that it may stand for.
pub(crate) struct Candidates {
    exact: Vec<Option<Place>>,
    /// For a name with an LTO suffix, a position in `families`.
    family: Vec<Option<usize>>,
    /// Functions whose names agree up to that suffix.
    families: Vec<Vec<FunctionId>>,
}

impl Candidates {
    /// An empty name stands for nothing.
    pub fn find<'n>(binary: &Binary, names: impl Iterator<Item = &'n [u8]>) -> Self {
        let mut positions = FxHashMap::default();
        let mut prefixes: FxHashMap<&[u8], usize> = FxHashMap::default();
        let mut family = Vec::new();
        for (position, name) in names.enumerate() {
            positions.entry(name).or_insert(position);
            let next = prefixes.len();
            family.push(lto_prefix(name).map(|prefix| *prefixes.entry(prefix).or_insert(next)));
        }
        let mut exact = vec![None; family.len()];
        let mut families = vec![Vec::new(); prefixes.len()];
        binary.for_each_name(|name, id, offset| {
            if let Some(&position) = positions.get(name) {
                exact[position].get_or_insert((id, offset));
            }
            let prefix = (offset == 0 && !prefixes.is_empty())
                .then(|| lto_prefix(name))
                .flatten();
            if let Some(members) = prefix
                .and_then(|prefix| prefixes.get(prefix))
                .map(|&at| &mut families[at])
                && members.last() != Some(&id)
            {
                members.push(id);
            }
        });
        Self {
            exact,
            family,
            families,
        }
    }

    pub fn functions(&self) -> impl Iterator<Item = FunctionId> {
        let exact = self.exact.iter().flatten().map(|place| place.0);
        exact.chain(self.families.iter().flatten().copied())
    }

    /// The functions that [`Candidates::choose`] may rate.
    pub fn rivals(&self) -> impl Iterator<Item = FunctionId> {
        let exact = self
            .exact
            .iter()
            .zip(&self.family)
            .filter_map(|(place, family)| Some(family.and(*place)?.0));
        exact.chain(self.families.iter().flatten().copied())
    }

    /// Gives each name a place. `fit` rates a name, by its position, in a place, from 0 to 1.
    ///
    /// An exact name stands, unless it has an LTO suffix and does not fit in full. The other names
    /// and functions of each family are then paired, the best fit first.
    pub fn choose(&self, fit: impl Fn(usize, Place) -> f64) -> Vec<Option<Place>> {
        let mut places = self.exact.clone();
        for (name, place) in places
            .iter_mut()
            .enumerate()
            .filter(|(name, _)| self.family[*name].is_some())
        {
            *place = place.filter(|&place| fit(name, place) == 1.0);
        }
        let mut taken: FxHashSet<FunctionId> =
            places.iter().flatten().map(|place| place.0).collect();
        let mut pairs = Vec::new();
        for (name, family) in self
            .family
            .iter()
            .enumerate()
            .filter(|(name, _)| places[*name].is_none())
        {
            let members = family.iter().flat_map(|&family| &self.families[family]);
            let free = members
                .filter(|id| !taken.contains(id))
                .take(MOST_TRIED)
                .map(|&id| (id, 0));
            // Only a perfect fit outweighs an exact name.
            let is_worthy = |&(fit, _, place): &(f64, usize, Place)| {
                fit == 1.0 || self.exact[name].is_none_or(|exact| exact == place)
            };
            pairs.extend(
                self.exact[name]
                    .into_iter()
                    .chain(free)
                    .map(|place| (fit(name, place), name, place))
                    .filter(is_worthy),
            );
        }
        // Stable, so that among equals the exact name comes first, and then the lowest address.
        pairs.sort_by(|a, b| {
            b.0.total_cmp(&a.0)
                .then((self.exact[b.1] == Some(b.2)).cmp(&(self.exact[a.1] == Some(a.2))))
        });
        for (_, name, place) in pairs {
            if places[name].is_none() && taken.insert(place.0) {
                places[name] = Some(place);
            }
        }
        places
    }
}
