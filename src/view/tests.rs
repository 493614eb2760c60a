//! Random epochs against a model: a list of rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Int64Type, Schema};

use super::{Contents, Shape, Snapshot};
use crate::change::{BATCH_ROWS, Changes, Op};

type Row = (i64, i64);

fn shape(key: Option<Vec<usize>>, is_updating: bool) -> Shape {
    let fields = ["k", "v"].map(|name| Field::new(name, DataType::Int64, true));
    Shape { schema: Arc::new(Schema::new(fields.to_vec())), key, is_updating }
}

fn column(values: impl Iterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

fn changes(shape: &Shape, steps: &[(Op, Row)]) -> Changes {
    let columns = vec![column(steps.iter().map(|(_, row)| row.0)), column(steps.iter().map(|(_, row)| row.1))];
    let ops = Some(steps.iter().map(|(op, _)| *op).collect());
    Changes { rows: RecordBatch::try_new(shape.schema.clone(), columns).unwrap(), ops }
}

fn listed(batches: Vec<RecordBatch>) -> Vec<Row> {
    let values = |rows: &RecordBatch, at: usize| rows.column(at).as_primitive::<Int64Type>().values().to_vec();
    batches.iter().flat_map(|rows| values(rows, 0).into_iter().zip(values(rows, 1))).collect()
}

fn rows(snapshot: &Snapshot) -> Vec<Row> {
    listed(snapshot.rows_from(0, &[0, 1]).unwrap())
}

fn sorted(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_unstable();
    rows
}

/// Takes one copy of `row` out of `rows`, if there is one.
fn take(rows: &mut Vec<Row>, row: Row) -> bool {
    rows.iter().position(|own| *own == row).map(|at| rows.swap_remove(at)).is_some()
}

#[test]
fn any_epochs_fold_to_the_model_and_older_snapshots_stay_as_they_were() {
    for seed in 0..40 {
        let (mut rng, is_keyed) = (fastrand::Rng::with_seed(seed), seed % 2 == 0);
        let shape = shape(is_keyed.then(|| vec![0]), true);
        let (contents, keys) = (Contents::new(&shape).unwrap(), rng.i64(1..120));
        let (mut model, mut owed) = (Vec::<Row>::new(), Vec::new());
        let mut history = vec![(contents.snapshot(), Vec::new())];
        for _ in 0..60 {
            let mut steps = Vec::new();
            for _ in 0..[1, 3, 80][rng.usize(..3)] {
                let (op, row) = *steps.push_mut((Op::ALL[rng.usize(..4)], (rng.i64(..) % keys, rng.i64(0..2))));
                model.retain(|own| !is_keyed || own.0 != row.0);
                if op.adds() && !take(&mut owed, row) {
                    model.push(row);
                } else if !op.adds() && !is_keyed && !take(&mut model, row) {
                    owed.push(row);
                }
            }
            let epoch: Vec<_> = steps.chunks(rng.usize(1..50)).map(|steps| changes(&shape, steps)).collect();
            contents.apply(&epoch).unwrap();
            let now = contents.snapshot();
            assert_eq!(sorted(rows(&now)), sorted(model.clone()), "seed {seed}");
            assert_eq!(contents.owed().unwrap().iter().map(|columns| columns[0].len()).sum::<usize>(), owed.len());

            let (then, had) = &history[rng.usize(..history.len())];
            assert_eq!(rows(then), *had, "seed {seed}");
            let mut followed = had.clone();
            assert!(listed(then.removed_in(&now, &[0, 1]).unwrap()).into_iter().all(|row| take(&mut followed, row)));
            followed.extend(listed(now.rows_from(then.next_id(), &[0, 1]).unwrap()));
            assert_eq!(sorted(followed), sorted(model.clone()), "seed {seed}");

            if is_keyed {
                let wanted = [rng.i64(..) % keys, rng.i64(..) % keys, 0];
                let (ids, at) = contents.find(&[column(wanted.into_iter())]).unwrap();
                let expected = model.iter().copied().filter(|row| wanted.contains(&row.0)).collect();
                assert_eq!(sorted(listed(at.take(ids.into_iter().flatten(), &[0, 1]).unwrap())), sorted(expected));
            }
            history.push((now.clone(), rows(&now)));
        }
    }
}

#[test]
fn churn_leaves_few_chunks_and_little_waste() {
    const ROWS: i64 = 3 * BATCH_ROWS as i64;
    let (shape, mut rng) = (shape(Some(vec![0]), true), fastrand::Rng::with_seed(1));
    let contents = Contents::new(&shape).unwrap();
    contents.apply(&[changes(&shape, &Vec::from_iter((0..ROWS).map(|key| (Op::Insert, (key, 0)))))]).unwrap();
    for epoch in 0..600 {
        let steps: Vec<_> = (0..100).map(|_| (Op::UpdateAfter, (rng.i64(0..ROWS), epoch))).collect();
        contents.apply(&[changes(&shape, &steps)]).unwrap();
        let now = contents.snapshot();
        assert_eq!((now.count(), contents.size()), (ROWS as usize, ROWS as usize));
        assert!(3 * now.held() <= 4 * now.count() && now.chunk_count() <= 20, "{} chunks", now.chunk_count());
    }
}

#[test]
fn rows_that_only_append_keep_their_order_and_a_trickle_makes_few_chunks() {
    let shape = shape(None, false);
    let contents = Contents::new(&shape).unwrap();
    (0..3000).for_each(|at| contents.apply(&[changes(&shape, &[(Op::Insert, (at, -at))])]).unwrap());
    let now = contents.snapshot();
    assert!(now.chunk_count() <= 12);
    assert_eq!(listed(now.rows_from(1234, &[0, 1]).unwrap()), Vec::from_iter((1234..3000).map(|at| (at, -at))));
}
