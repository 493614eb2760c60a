//! People joining and leaving live streams.

use fastrand::Rng;

use super::clock::Time;
use super::{Messages, pick, routed};

fn uuid(rng: &mut Rng) -> String {
    let hex = format!("{:032x}", rng.u128(..));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// Nine flat fields, with the coordinates as strings.
pub fn events(count: u64, seed: u64) -> Messages {
    const GIVEN: [&str; 8] = ["Ada", "Bruno", "Chiyo", "Dmitri", "Eleanor", "Farid", "Grace", "Håkon"];
    const FAMILY: [&str; 7] = ["Okafor", "Lindqvist", "Tanaka", "Moreau", "Patel", "Hernandez", "Wu"];
    const PLACES: [(&str, &str); 6] = [
        ("Leeds", "England"),
        ("Osaka", "Ōsaka"),
        ("Dayton", "Ohio"),
        ("Campinas", "São Paulo"),
        ("Cairns", "Queensland"),
        ("Kingston", "Ontario"),
    ];
    let mut rng = Rng::with_seed(seed);
    let streams: Vec<_> = (0..100).map(|_| uuid(&mut rng)).collect();
    let users: Vec<_> = (0..100_000)
        .map(|_| {
            let (id, given, family) = (uuid(&mut rng), pick(&mut rng, &GIVEN), pick(&mut rng, &FAMILY));
            let (lat, lng) = (rng.f64() * 130.0 - 60.0, rng.f64() * 360.0 - 180.0);
            let (city, region) = pick(&mut rng, &PLACES);
            format!(
                r#""userId":"{id}","name":"{given} {family}","lat":"{lat:.4}","lng":"{lng:.4}","city":"{city}","region":"{region}""#
            )
        })
        .collect();
    Box::new((0..count).map(move |n| {
        let (time, micros) = (Time(n / 10, 'T'), rng.u32(..1000));
        let (stream, user) = (&streams[rng.usize(..streams.len())], &users[rng.usize(..users.len())]);
        let action = pick(&mut rng, &["Join", "Leave"]);
        routed(n, format!(r#"{{"eventTime":"{time}{micros:03}","eventId":"{stream}",{user},"action":"{action}"}}"#))
    }))
}
