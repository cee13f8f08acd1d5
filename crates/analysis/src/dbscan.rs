//! DBSCAN over a k-d tree from which claimed points drop out, so that dense data stays quick.

/// The clusters of `points`, each in the order in which its points were reached. Noise is in none.
///
/// Points at most `radius` apart are neighbours, and one with `least` neighbours, counting itself,
/// extends its cluster to them. All points have the same dimensions.
pub(crate) fn clusters(points: &[Vec<f64>], radius: f64, least: usize) -> Vec<Vec<usize>> {
    let mut tree = Tree::new(points, radius);
    let mut clusters = Vec::new();
    for start in 0..points.len() {
        if tree.claimed[start] || !tree.is_core(start, least) {
            continue;
        }
        let (mut cluster, mut next) = (vec![start], 0);
        while let Some(&point) = cluster.get(next) {
            next += 1;
            if tree.is_core(point, least) {
                let mut found = Vec::new();
                tree.claim(0, &points[point], &mut found);
                found.retain(|&other| other != start);
                found.sort_unstable();
                cluster.extend(found);
            }
        }
        clusters.push(cluster);
    }
    clusters
}

pub(crate) fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

const LEAF_SIZE: usize = 8;

struct Tree<'a> {
    points: &'a [Vec<f64>],
    squared_radius: f64,
    order: Vec<usize>,
    cells: Vec<Cell>,
    claimed: Vec<bool>,
}

struct Cell {
    /// Its points, in [`Tree::order`].
    range: std::ops::Range<usize>,
    /// The least and greatest value in each dimension.
    bounds: Vec<(f64, f64)>,
    /// The index of the first of its two halves.
    halves: Option<usize>,
    unclaimed: usize,
}

impl<'a> Tree<'a> {
    fn new(points: &'a [Vec<f64>], radius: f64) -> Self {
        let mut order: Vec<usize> = (0..points.len()).collect();
        let dimensions = points.first().map_or(0, Vec::len);
        let mut ranges = Vec::new();
        ranges.push(0..points.len());
        let mut cells = Vec::new();
        while let Some(range) = ranges.get(cells.len()).cloned() {
            let inside = &mut order[range.clone()];
            let bounds = (0..dimensions).map(|axis| {
                let values = inside.iter().map(|&point| points[point][axis]);
                values.fold((f64::MAX, f64::MIN), |(low, high), value| {
                    (low.min(value), high.max(value))
                })
            });
            let bounds: Vec<_> = bounds.collect();
            let width = |&axis: &usize| bounds[axis].1 - bounds[axis].0;
            let widest = (0..dimensions).max_by(|a, b| width(a).total_cmp(&width(b)));
            let halves = widest.filter(|_| inside.len() > LEAF_SIZE).map(|axis| {
                let middle = inside.len() / 2;
                inside.select_nth_unstable_by(middle, |&a, &b| {
                    points[a][axis].total_cmp(&points[b][axis])
                });
                ranges.extend([
                    range.start..range.start + middle,
                    range.start + middle..range.end,
                ]);
                ranges.len() - 2
            });
            cells.push(Cell {
                unclaimed: range.len(),
                range,
                bounds,
                halves,
            });
        }
        Self {
            points,
            squared_radius: radius * radius,
            order,
            cells,
            claimed: vec![false; points.len()],
        }
    }

    fn is_out_of_reach(&self, cell: usize, centre: &[f64]) -> bool {
        let gaps = self.cells[cell]
            .bounds
            .iter()
            .zip(centre)
            .map(|(&(low, high), &at)| (low - at).max(at - high).max(0.0));
        gaps.map(|gap| gap * gap).sum::<f64>() > self.squared_radius
    }

    fn is_near(&self, point: usize, centre: &[f64]) -> bool {
        squared_distance(&self.points[point], centre) <= self.squared_radius
    }

    fn is_core(&self, point: usize, least: usize) -> bool {
        least <= 1 || self.count(0, &self.points[point], least) >= least
    }

    /// The neighbours of `centre` in a cell, counted until there are `enough`.
    fn count(&self, cell: usize, centre: &[f64], enough: usize) -> usize {
        if enough == 0 || self.is_out_of_reach(cell, centre) {
            return 0;
        }
        let Some(first) = self.cells[cell].halves else {
            let inside = self.order[self.cells[cell].range.clone()].iter();
            return inside.filter(|&&point| self.is_near(point, centre)).count();
        };
        let found = self.count(first, centre, enough);
        found + self.count(first + 1, centre, enough.saturating_sub(found))
    }

    fn claim(&mut self, cell: usize, centre: &[f64], found: &mut Vec<usize>) {
        if self.cells[cell].unclaimed == 0 || self.is_out_of_reach(cell, centre) {
            return;
        }
        let before = found.len();
        if let Some(first) = self.cells[cell].halves {
            self.claim(first, centre, found);
            self.claim(first + 1, centre, found);
        } else {
            for &point in &self.order[self.cells[cell].range.clone()] {
                if !self.claimed[point] && self.is_near(point, centre) {
                    self.claimed[point] = true;
                    found.push(point);
                }
            }
        }
        self.cells[cell].unclaimed -= found.len() - before;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn border_points_join_and_lone_points_are_noise() {
        let points = [0.0, 1.0, 2.0, 3.0, 9.0, 20.0, 20.0, 20.5].map(|value| vec![value]);
        assert_eq!(clusters(&points, 1.0, 3), [vec![1, 0, 2, 3], vec![5, 6, 7]]);
        assert_eq!(clusters(&points, 0.1, 1).len(), 7);
        assert!(clusters(&[], 1.0, 1).is_empty());
    }

    #[test]
    fn neighbours_share_a_cluster_in_any_dimension() {
        let mut random = fastrand::Rng::with_seed(1);
        let points: Vec<Vec<f64>> = (0..400)
            .map(|_| (0..3).map(|_| random.f64()).collect())
            .collect();
        let clusters = clusters(&points, 0.09, 1);
        assert_eq!(clusters.iter().map(Vec::len).sum::<usize>(), points.len());
        for cluster in &clusters {
            let is_near =
                |a: usize, b: usize| squared_distance(&points[a], &points[b]) <= 0.09 * 0.09;
            for (place, &point) in cluster.iter().enumerate() {
                assert!(
                    place == 0
                        || cluster[..place]
                            .iter()
                            .any(|&earlier| is_near(point, earlier))
                );
                assert!(
                    (0..points.len())
                        .all(|other| !is_near(point, other) || cluster.contains(&other))
                );
            }
        }
    }
}
