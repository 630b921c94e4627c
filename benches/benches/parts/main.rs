//! The parts that a block's cost is made of, each on its own.

mod coding;
mod replicas;
mod signatures;
mod state;

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    replicas::steps(&mut criterion);
    replicas::codec(&mut criterion);
    signatures::votes(&mut criterion);
    signatures::batches(&mut criterion);
    coding::chunks(&mut criterion);
    state::transfers(&mut criterion);
    criterion.final_summary();
}
