//! Rule 9: when alarms are raised, and how the timeout adapts.

use std::time::Duration;

use quorate_core::{Alarm, Epoch, Pace, Pacer, Pulse, Timing, View};

const TIMING: Timing = Timing {
    view_timeout: ms(1000),
    max_view_timeout: ms(5000),
    min_block_time: ms(50),
    heartbeat: None,
};

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn pulse(view: Option<u64>, next_height: u64) -> Pace {
    let timed_view = view.map(|view| (Epoch(0), View(view)));
    Pace::Pulse(Pulse { timed_view, next_height, busy: view.is_some() })
}

fn timeout(view: u64) -> Alarm {
    Alarm::ViewTimeout(Epoch(0), View(view))
}

/// Jumps from deadline to deadline, and returns the alarms up to `end` with their times.
fn alarms(pacer: &mut Pacer<4>, end: u64) -> Vec<(u128, Alarm)> {
    let next = || {
        let due = pacer.deadline().filter(|due| *due <= ms(end))?;
        assert_eq!(pacer.poll(due - ms(1)), None);
        Some((due.as_millis(), pacer.poll(due).unwrap()))
    };
    std::iter::from_fn(next).take(1000).collect()
}

fn besides_repeats(pacer: &mut Pacer<4>, end: u64) -> Vec<(u128, Alarm)> {
    alarms(pacer, end).into_iter().filter(|(_, alarm)| *alarm != Alarm::Repeat).collect()
}

/// Lets `count` views time out, and returns the timeout after each.
fn fail_views(pacer: &mut Pacer<4>, count: u64) -> Vec<u128> {
    let fail = |view| {
        pacer.observe(pulse(Some(view), 1), ms(view * 10_000));
        alarms(pacer, view * 10_000 + 9999);
        pacer.view_timeout().as_millis()
    };
    (1..=count).map(fail).collect()
}

#[test]
fn an_idle_node_only_repeats_and_slowly() {
    let mut pacer = Pacer::new(TIMING);
    assert_eq!(pacer.deadline(), None);
    pacer.observe(pulse(None, 1), ms(10));
    let expected = [(60, Alarm::BlockDue(1)), (2010, Alarm::Repeat), (4010, Alarm::Repeat)];
    assert_eq!(alarms(&mut pacer, 6000), expected);
}

#[test]
fn work_hastens_the_repeat_and_progress_does_not_put_it_off() {
    let mut pacer = Pacer::new(TIMING);
    pacer.observe(pulse(None, 1), ms(0));
    alarms(&mut pacer, 100);
    pacer.observe(pulse(Some(1), 1), ms(100));
    pacer.observe(pulse(Some(2), 1), ms(250));
    assert_eq!(alarms(&mut pacer, 600), [(300, Alarm::Repeat), (500, Alarm::Repeat)]);
}

#[test]
fn a_view_times_out_once_counting_from_its_start() {
    let mut pacer = Pacer::new(TIMING);
    pacer.observe(pulse(Some(1), 1), ms(0));
    pacer.observe(pulse(Some(2), 1), ms(20));
    pacer.observe(pulse(Some(2), 2), ms(30));
    assert_eq!(besides_repeats(&mut pacer, 9000), [(80, Alarm::BlockDue(2)), (1070, timeout(2))]);
}

#[test]
fn the_view_timer_stops_with_the_work() {
    let mut pacer = Pacer::new(TIMING);
    pacer.observe(pulse(Some(1), 1), ms(0));
    pacer.observe(pulse(None, 1), ms(20));
    assert_eq!(besides_repeats(&mut pacer, 9000), [(50, Alarm::BlockDue(1))]);
    assert_eq!(pacer.view_timeout(), ms(1000));
}

#[test]
fn a_block_puts_the_heartbeat_off() {
    let mut pacer = Pacer::new(Timing { heartbeat: Some(ms(3000)), ..TIMING });
    pacer.observe(pulse(None, 1), ms(0));
    pacer.observe(pulse(None, 2), ms(20));
    let expected = [(70, Alarm::BlockDue(2)), (3020, Alarm::Heartbeat(2))];
    assert_eq!(besides_repeats(&mut pacer, 9000), expected);
}

#[test]
fn the_timeout_doubles_up_to_its_cap() {
    let mut pacer = Pacer::new(TIMING);
    assert_eq!(fail_views(&mut pacer, 4), [2000, 4000, 5000, 5000]);
    pacer.observe(pulse(Some(5), 1), ms(50_000));
    assert_eq!(besides_repeats(&mut pacer, 60_000), [(55_050, timeout(5))]);
}

#[test]
fn the_timeout_halves_for_each_f_plus_one_proposers_down_to_its_floor() {
    let mut pacer = Pacer::new(TIMING);
    fail_views(&mut pacer, 3);
    let after = [0, 0, 0, 1, 1, 1, 2, 3, 0].map(|proposer| {
        pacer.observe(Pace::Committed { proposer, max_faulty: 1 }, ms(40_000));
        pacer.view_timeout().as_millis()
    });
    assert_eq!(after, [5000, 5000, 5000, 2500, 2500, 2500, 1250, 1250, 1000]);
}

/// Runs views of these lengths, each with a block that commits, and returns the timeout after each.
fn run_views<const COUNT: usize>(lengths: [u64; COUNT]) -> [u128; COUNT] {
    let (mut pacer, mut view, mut now) = (Pacer::new(TIMING), 1, 0);
    pacer.observe(pulse(Some(view), view), ms(now));
    lengths.map(|length| {
        now += TIMING.min_block_time.as_millis() as u64 + length;
        assert!(!alarms(&mut pacer, now).iter().any(|(_, alarm)| *alarm == timeout(view)));
        let proposer = (view % 4).try_into().unwrap();
        view += 1;
        pacer.observe(pulse(Some(view), view), ms(now));
        pacer.observe(Pace::Committed { proposer, max_faulty: 1 }, ms(now));
        pacer.view_timeout().as_millis()
    })
}

#[test]
fn slow_views_raise_the_timeout_before_one_fails_and_fast_ones_lower_it() {
    let after = run_views([600, 600, 600, 1500, 600, 600, 10, 10, 10, 10, 10, 10]);
    assert_eq!(after, [1000, 2000, 4000, 4000, 4000, 4000, 4000, 4000, 4000, 2000, 2000, 1000]);
}

#[test]
fn one_slow_leader_does_not_raise_the_timeout() {
    assert_eq!(run_views([990, 250, 250, 250, 990, 250, 250, 250, 990]), [1000; 9]);
}
