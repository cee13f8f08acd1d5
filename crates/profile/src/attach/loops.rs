//! The natural loops of a graph.

use crate::graph::Graph;

/// The blocks of each loop that holds no other: its header, and then the rest in order.
pub(super) fn innermost(graph: &Graph) -> Vec<Vec<usize>> {
    let count = graph.blocks.len();
    let mut predecessors = vec![Vec::new(); count];
    for (index, block) in graph.blocks.iter().enumerate() {
        block
            .successors
            .iter()
            .for_each(|&next| predecessors[next].push(index));
    }
    let latches = back_edges(graph, &predecessors);
    // The header whose walk came by last.
    let mut seen_by = vec![usize::MAX; count];
    let mut body = |header: usize| {
        let mut blocks = vec![header];
        let mut pending = latches[header].clone();
        seen_by[header] = header;
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut seen_by[block], header) == header {
                continue;
            }
            // Reaching a way in means that the header does not dominate the cycle.
            let is_way_in = block == 0 || predecessors[block].is_empty();
            if is_way_in || !latches[block].is_empty() {
                return None;
            }
            blocks.push(block);
            pending.extend(&predecessors[block]);
        }
        blocks[1..].sort_unstable();
        Some(blocks)
    };
    (0..count)
        .filter(|&header| !latches[header].is_empty())
        .filter_map(&mut body)
        .collect()
}

/// For each block, those that lead back to it while a depth-first search is still below it.
fn back_edges(graph: &Graph, predecessors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        New,
        Open,
        Done,
    }
    let count = graph.blocks.len();
    let mut latches = vec![Vec::new(); count];
    let mut states = vec![State::New; count];
    let ways_in = (0..count).filter(|&block| block == 0 || predecessors[block].is_empty());
    for root in ways_in.chain(0..count) {
        let mut path = Vec::from_iter(
            (states[root] == State::New).then(|| (root, graph.blocks[root].successors.iter())),
        );
        while let Some((block, successors)) = path.last_mut() {
            states[*block] = State::Open;
            match successors.next().map(|&next| (next, states[next])) {
                Some((next, State::New)) => path.push((next, graph.blocks[next].successors.iter())),
                Some((next, State::Open)) => latches[next].push(*block),
                Some((_, State::Done)) => {}
                None => {
                    states[*block] = State::Done;
                    path.pop();
                }
            }
        }
    }
    latches
}
