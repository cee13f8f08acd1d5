//! The slowest cycle of dependencies that runs from one pass into the next.

/// The value `to` is ready `cycles` after the value `from` of `passes` passes ago.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub from: u32,
    pub to: u32,
    pub cycles: f64,
    pub passes: u32,
    /// The position of the instruction that takes the time.
    pub inst: u32,
    pub is_through_memory: bool,
}

const NONE: u32 = u32::MAX;
/// Less than this is rounding.
const TINY: f64 = 1e-6;
/// A cycle through more values that outlive a pass than a core has registers is not looked for.
const MOST_SWEEPS: usize = 256;

/// The cycle with the most cycles a pass, and that figure.
///
/// It guesses a figure, charges it for each pass that an edge spans, and looks for longest paths.
/// A cycle that still gains time gives the next guess. With `edges` in the order of the code, one
/// sweep follows a path through a whole pass.
pub(crate) fn slowest(values: usize, edges: &[Edge]) -> (f64, Vec<Edge>) {
    let mut best = (0.0, Vec::new());
    if edges.iter().all(|edge| edge.passes == 0) {
        return best;
    }
    // For each value: its time, the edge that set that, and the last walk that met it.
    let mut state = vec![(0.0, NONE, NONE); values];
    for _ in 0..MOST_SWEEPS {
        let mut has_moved = false;
        for (index, edge) in (0..).zip(edges) {
            let time = state[edge.from as usize].0 + edge.cycles - best.0 * f64::from(edge.passes);
            let to = &mut state[edge.to as usize];
            if time > to.0 + TINY {
                (to.0, to.1, has_moved) = (time, index, true);
            }
        }
        if !has_moved {
            break;
        }
        let mut has_improved = false;
        state.iter_mut().for_each(|value| value.2 = NONE);
        for start in 0..values as u32 {
            let mut at = start as usize;
            while state[at].2 == NONE && state[at].1 != NONE {
                state[at].2 = start;
                at = edges[state[at].1 as usize].from as usize;
            }
            if state[at].2 != start {
                continue;
            }
            let into = |value: usize| edges[state[value].1 as usize];
            let earlier =
                |edge: &Edge| (edge.from as usize != at).then(|| into(edge.from as usize));
            let cycle = std::iter::successors(Some(into(at)), earlier);
            let (cycles, passes) = (cycle.clone()).fold((0.0, 0), |sum, edge| {
                (sum.0 + edge.cycles, sum.1 + edge.passes)
            });
            let figure = cycles / f64::from(passes.max(1));
            if figure > best.0 {
                (best, has_improved) = ((figure, cycle.collect()), true);
            }
        }
        if has_improved {
            state.fill((0.0, NONE, NONE));
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figure(edges: &[(u32, u32, f64, u32)]) -> f64 {
        let edge = |&(from, to, cycles, passes)| Edge {
            from,
            to,
            cycles,
            passes,
            inst: to,
            is_through_memory: false,
        };
        slowest(4, &Vec::from_iter(edges.iter().map(edge))).0
    }

    #[test]
    fn a_long_path_that_never_closes_is_free() {
        assert_eq!(
            figure(&[(0, 0, 1.0, 1), (0, 1, 9.0, 0), (1, 2, 9.0, 0)]),
            1.0
        );
    }

    #[test]
    fn a_cycle_is_shared_among_the_passes_that_it_spans() {
        let swap = [
            (1, 0, 3.0, 1),
            (0, 1, 4.0, 1),
            (2, 2, 3.0, 1),
            (3, 3, 9.0, 3),
        ];
        assert_eq!(figure(&swap), 3.5);
    }
}
