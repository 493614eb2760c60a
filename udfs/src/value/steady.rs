//! Remembers the days on which a zone's offset does not change, since finding an offset is a search of all its changes.

use std::cell::Cell;

use chrono_tz::Tz;

use super::Moment;

/// Eleven years of days.
const SLOTS: i64 = 4096;

#[derive(Clone, Copy)]
struct Day {
    zone: Tz,
    /// Which of the days that share the slot it is.
    lap: i16,
    millis: i32,
}

thread_local! {
    static DAYS: [Cell<Option<Day>>; SLOTS as usize] = const { [const { Cell::new(None) }; _] };
}

/// The offset in milliseconds, if it is the same all through this day, both on the zone's calendar and on that of UTC.
#[inline]
pub fn offset_on(days: i64, zone: Tz) -> Option<i64> {
    let lap = i16::try_from(days.div_euclid(SLOTS)).ok()?;
    DAYS.with(|slots| {
        let slot = &slots[days.rem_euclid(SLOTS) as usize];
        if let Some(day) = slot.get().filter(|day| day.zone == zone && day.lap == lap) {
            return Some(day.millis.into());
        }
        // No offset reaches a day, and no zone has undone a change within three.
        let [before, after] = [days - 1, days + 2].map(|days| Moment { days, nanos: 0 }.search_offset(zone));
        (before == after).then_some(before).inspect(|&millis| slot.set(Some(Day { zone, lap, millis: millis as i32 })))
    })
}

#[test]
fn a_steady_day_has_one_offset() {
    let (mut random, mut steady) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..100_000 {
        let zone = chrono_tz::TZ_VARIANTS[random.usize(..chrono_tz::TZ_VARIANTS.len())];
        let day = Moment { days: random.i64(-30_000..30_000), nanos: 0 };
        for offset in [offset_on(day.days, zone), offset_on(day.days, zone)].into_iter().flatten() {
            let instant = day.plus_millis(random.i64(..).rem_euclid(super::MILLIS_PER_DAY));
            assert_eq!([instant, instant.plus_millis(-offset)].map(|own| own.search_offset(zone)), [offset; 2]);
            steady += 1;
        }
    }
    assert!(steady > 190_000);
}
