//! New York taxi rides.

use fastrand::Rng;

use super::clock::Time;
use super::{Messages, pick, routed};

/// 17 flat fields, most of them numbers.
pub fn rides(count: u64, seed: u64) -> Messages {
    let mut rng = Rng::with_seed(seed);
    let mut ids = |n| (0..n).map(|_| format!("{:032X}", rng.u128(..))).collect::<Vec<_>>();
    let (cabs, drivers) = (ids(13_000), ids(40_000));
    Box::new((0..count).map(move |n| {
        let (cab, driver) = (&cabs[rng.usize(..cabs.len())], &drivers[rng.usize(..drivers.len())]);
        let (start, seconds) = (n / 100, rng.u64(60..3600));
        let [from, to] = [start, start + seconds].map(|second| Time(second * 1000, ' ').to_string());
        let (from, to) = (&from[..19], &to[..19]);
        let [lon0, lon1] = [(); 2].map(|()| rng.u32(750_000..999_999));
        let [lat0, lat1] = [(); 2].map(|()| rng.u32(600_000..900_000));
        let distance = rng.u32(10..2000);
        let (fare, surcharge) = (250 + distance / 20 * 50, pick(&mut rng, &[0, 50, 100]));
        let (payment, tip) = if rng.bool() { ("CRD", fare / 5) } else { ("CSH", 0) };
        let tolls = if rng.u8(..20) == 0 { 533 } else { 0 };
        let total = fare + surcharge + 50 + tip + tolls;
        let [distance, fare, surcharge, tip, tolls, total] =
            [distance, fare, surcharge, tip, tolls, total].map(|hundredths| f64::from(hundredths) / 100.0);
        routed(n, format!(
            r#"{{"medallion":"{cab}","licenseId":"{driver}","pickUpTime":"{from}","dropOffTime":"{to}","trip_time_in_secs":{seconds},"trip_distance":{distance:?},"pickUpLon":-73.{lon0},"pickUpLat":40.{lat0},"dropOffLon":-73.{lon1},"dropOffLat":40.{lat1},"payment_type":"{payment}","fare_amount":{fare:?},"surcharge":{surcharge:?},"mta_tax":0.5,"tip_amount":{tip:?},"tolls_amount":{tolls:?},"total":{total:?}}}"#
        ))
    }))
}
