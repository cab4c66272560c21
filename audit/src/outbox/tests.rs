//! Tests of outboxes against a fake collector, with a virtual clock and seeded fault injection.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::rc::Rc;

use fastrand::Rng;

use super::*;
use crate::keys::PublicKey;
use crate::proto::Request;

const TICK: Duration = Duration::from_millis(100);
const START: Timestamp = Timestamp::from_micros(1_000_000_000);

#[derive(Clone, Default)]
struct FakeMemory(Rc<RefCell<MemoryContents>>);

#[derive(Default)]
struct MemoryContents {
    values: HashMap<String, (Vec<u8>, u32)>,
    queues: Vec<(String, VecDeque<Vec<u8>>)>,
}

impl SharedMemory for FakeMemory {
    fn get(&self, key: &str) -> Option<(Vec<u8>, u32)> {
        self.0.borrow().values.get(key).cloned()
    }

    fn set(&self, key: &str, value: &[u8]) {
        let version = self.get(key).map_or(1, |(_, version)| version + 1);
        self.0.borrow_mut().values.insert(key.into(), (value.into(), version));
    }

    fn compare_and_swap(&self, key: &str, value: &[u8], version: Option<u32>) -> bool {
        let is_current = self.get(key).map(|(_, version)| version) == version;
        is_current.then(|| self.set(key, value)).is_some()
    }

    fn open_queue(&self, name: &str) -> u32 {
        let queues = &mut self.0.borrow_mut().queues;
        queues.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            queues.push((name.into(), VecDeque::new()));
            queues.len() - 1
        }) as u32
    }

    fn push(&self, queue: u32, item: &[u8]) {
        self.0.borrow_mut().queues[queue as usize].1.push_back(item.into());
    }

    fn pop(&self, queue: u32) -> Option<Vec<u8>> {
        self.0.borrow_mut().queues[queue as usize].1.pop_front()
    }
}

struct FakeCollector {
    trusted: PublicKey,
    records: BTreeMap<(Vec<u8>, u64), Vec<u8>>,
}

impl FakeCollector {
    fn new(key: &SigningKey) -> Self {
        Self { trusted: key.get_public_key(), records: BTreeMap::new() }
    }

    fn submit(&mut self, bytes: &[u8]) -> Vec<u8> {
        assert!(bytes.len() <= MAX_BATCH_BYTES);
        let batch = Batch::decode(bytes).unwrap();
        if batch.key_id != self.trusted.get_id().0 {
            return encode_ack(Receipt::KeyRefused);
        }
        batch.verify(&self.trusted).unwrap();
        for (record, number) in batch.records.into_iter().zip(batch.first..) {
            let earlier = self.records.insert((batch.chain_id.clone(), number), record.clone());
            assert!(earlier.is_none_or(|earlier| earlier == record), "the chain has a fork");
        }
        encode_ack(Receipt::Stored)
    }

    fn list_events(&self) -> impl Iterator<Item = Event> {
        self.records.values().map(|record| Record::decode(&**record).unwrap().event.unwrap())
    }

    fn list_serials(&self) -> Vec<u64> {
        let serial = |event| if let Event::Call(call) = event { call.id } else { None };
        let mut serials: Vec<_> =
            self.list_events().filter_map(serial).map(|id| id.serial).collect();
        serials.sort_unstable();
        serials
    }

    fn count_lost_records(&self) -> u64 {
        self.list_events()
            .map(|event| if let Event::Heartbeat(beat) = event { beat.gap } else { 0 })
            .sum()
    }

    /// Runs one outbox for `ticks` with no faults.
    fn run_outbox(&mut self, outbox: &mut Outbox<FakeMemory>, now: &mut Timestamp, ticks: usize) {
        for _ in 0..ticks {
            *now = *now + TICK;
            outbox.handle_tick(*now);
            while let Some(reply) = outbox.poll_send(*now).map(|batch| self.submit(batch)) {
                outbox.handle_reply(Some(&reply), *now);
            }
        }
    }
}

fn encode_ack(receipt: Receipt) -> Vec<u8> {
    Ack { receipt: receipt.into(), permits: Vec::new() }.encode_to_vec()
}

fn create_key(seed: u8) -> SigningKey {
    SigningKey::parse(&hex::encode([seed; 32])).unwrap()
}

fn create_outbox(memory: &FakeMemory, chain: u128, key: SigningKey) -> Outbox<FakeMemory> {
    let name = Name::default;
    let rules_hash = Digest::from_rule_file("");
    let source = RecordSource { workload: name(), node: name(), version: name(), rules_hash };
    Outbox::new(memory.clone(), "test", chain.to_be_bytes(), key, source)
}

fn create_call(serial: u64) -> Call {
    let request = Request { rules_hash: Some(Digest::from_rule_file("")), ..Request::default() };
    Call { id: Some(CallId { origin: 1, serial }), request: Some(request), outcome: None }
}

#[test]
fn no_record_is_lost_duplicated_or_acknowledged_before_commit() {
    for seed in 0..24 {
        let mut rng = Rng::with_seed(seed);
        let (memory, mut collector) = (FakeMemory::default(), FakeCollector::new(&create_key(1)));
        let mut vms: Vec<_> =
            (0..3).map(|_| (create_outbox(&memory, rng.u128(..), create_key(1)), START)).collect();
        let (mut now, mut written, mut outage_until, mut gauge) = (START, 0, START, 0);
        for step in 0..500 {
            now = now + TICK;
            let has_faults = step < 300;
            if has_faults && rng.u8(..60) == 0 {
                outage_until = now + Duration::from_micros(rng.u64(..8_000_000));
            }
            for (vm, stalled_until) in vms.iter_mut().filter(|(_, until)| *until <= now) {
                for _ in 0..if has_faults { rng.u8(..3) } else { 0 } {
                    let priority = if rng.bool() { Priority::Blocking } else { Priority::Required };
                    vm.append(create_call(written), priority, now);
                    written += 1;
                }
                gauge += vm.handle_tick(now);
                let sent = vm.poll_send(now).map(<[u8]>::to_vec);
                let reply =
                    sent.as_ref().filter(|_| now > outage_until).map(|b| collector.submit(b));
                match if has_faults { rng.u8(..50) } else { u8::MAX } {
                    // The VM traps, with or without a batch in flight.
                    0 => *vm = create_outbox(&memory, rng.u128(..), create_key(1)),
                    // The module is upgraded.
                    1 => std::mem::replace(vm, create_outbox(&memory, rng.u128(..), create_key(1)))
                        .shut_down(now),
                    fault if sent.is_some() => {
                        let is_lost = fault < 10;
                        let delivery = vm.handle_reply(reply.filter(|_| !is_lost).as_deref(), now);
                        if let Delivery::Stored { blocked_calls, .. } = delivery {
                            let stored = collector.list_serials();
                            assert!(blocked_calls.iter().all(|id| stored.contains(&id.serial)));
                        }
                        // The VM is suspended until its lease has expired.
                        *stalled_until = if fault == 2 { now + 2 * LEASE_DURATION } else { START };
                    }
                    _ => {}
                }
            }
        }
        assert_eq!(collector.list_serials(), Vec::from_iter(0..written), "seed {seed}");
        for (chain, number) in collector.records.keys().filter(|(_, number)| *number > 1) {
            assert!(
                collector.records.contains_key(&(chain.clone(), number - 1)),
                "the chain has a gap"
            );
        }
        assert!(
            (0..1_000).contains(&gauge),
            "seed {seed}: backlog gauge {gauge} exceeds one heartbeat"
        );
        assert!(memory.0.borrow().queues.len() < 16, "slots are reused");
    }
}

#[test]
fn records_are_adopted_after_a_trap_before_the_first_tick() {
    let (memory, mut now) = (FakeMemory::default(), START);
    let mut collector = FakeCollector::new(&create_key(1));
    let mut trapped = create_outbox(&memory, 1, create_key(1));
    (0..200).for_each(|serial| trapped.append(create_call(serial), Priority::BestEffort, now));
    collector.run_outbox(&mut create_outbox(&memory, 2, create_key(1)), &mut now, 60);
    assert_eq!(collector.list_serials(), Vec::from_iter(0..200));
}

#[test]
fn idle_outbox_opens_no_chain() {
    let memory = FakeMemory::default();
    let mut collector = FakeCollector::new(&create_key(1));
    collector.run_outbox(
        &mut create_outbox(&memory, 1, create_key(1)),
        &mut Timestamp::default(),
        1_000,
    );
    assert!(collector.records.is_empty() && memory.0.borrow().values.is_empty());
}

#[test]
fn a_batch_under_a_retired_key_is_signed_again() {
    let (memory, mut now) = (FakeMemory::default(), START);
    let mut collector = FakeCollector::new(&create_key(2));
    let mut old = create_outbox(&memory, 1, create_key(1));
    old.append(create_call(7), Priority::Blocking, now);
    let reply = collector.submit(old.poll_send(now).unwrap());
    assert_eq!(old.handle_reply(Some(&reply), now), Delivery::KeyRefused);
    old.shut_down(now);
    collector.run_outbox(&mut create_outbox(&memory, 2, create_key(2)), &mut now, 10);
    assert_eq!(collector.list_serials(), [7]);
}

#[test]
fn a_rejected_batch_is_counted_and_does_not_block_its_chain() {
    let (mut now, mut collector) = (START, FakeCollector::new(&create_key(1)));
    let mut outbox = create_outbox(&FakeMemory::default(), 1, create_key(1));
    outbox.append(create_call(1), Priority::Blocking, now);
    outbox.poll_send(now).unwrap();
    let blocked_calls = vec![create_call(1).id.unwrap()];
    let delivery = outbox.handle_reply(Some(&encode_ack(Receipt::Rejected)), now);
    assert_eq!(delivery, Delivery::Rejected { blocked_calls, records: 2 });
    outbox.append(create_call(2), Priority::BestEffort, now);
    collector.run_outbox(&mut outbox, &mut now, 30);
    assert_eq!((collector.list_serials(), collector.count_lost_records()), (vec![2], 2));
}

#[test]
fn empty_response_is_not_an_acknowledgement() {
    let mut outbox = create_outbox(&FakeMemory::default(), 1, create_key(1));
    outbox.append(create_call(1), Priority::Blocking, START);
    let first = outbox.poll_send(START).unwrap().to_vec();
    assert_eq!(outbox.handle_reply(Some(&[]), START), Delivery::Failed);
    assert_eq!(outbox.poll_send(START + TICK), Some(&*first));
}

#[test]
fn backlog_is_bounded_and_dropped_records_are_counted() {
    let (mut now, mut collector) = (START, FakeCollector::new(&create_key(1)));
    let mut outbox = create_outbox(&FakeMemory::default(), 1, create_key(1));
    let mut large = create_call(0);
    large.request.as_mut().unwrap().replies = vec![1; 16 << 10];
    for serial in 0..1_100 {
        outbox.append(
            Call { id: create_call(serial).id, ..large.clone() },
            Priority::BestEffort,
            now,
        );
    }
    assert!(
        (MAX_BACKLOG_BYTES..MAX_BACKLOG_BYTES + (17 << 10)).contains(&outbox.get_backlog_bytes())
    );
    collector.run_outbox(&mut outbox, &mut now, 30);
    let stored = BTreeSet::from_iter(collector.list_serials()).len() as u64;
    assert!(stored < 1_100 && outbox.get_backlog_bytes() == 0);
    assert_eq!(stored + collector.count_lost_records(), 1_100);
}
