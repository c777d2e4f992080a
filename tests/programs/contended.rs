// One thread holds a mutex for long, and others want it briefly.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

static VALUE: Mutex<u64> = Mutex::new(0);
static IS_DONE: AtomicBool = AtomicBool::new(false);

#[inline(never)]
fn rebuild_index() {
    let mut value = VALUE.lock().unwrap();
    thread::sleep(Duration::from_millis(10));
    *value = 0;
}

#[inline(never)]
fn look_up() {
    *VALUE.lock().unwrap() += 1;
}

fn main() {
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while !IS_DONE.load(Ordering::Relaxed) {
                    look_up();
                    thread::sleep(Duration::from_micros(500));
                }
            });
        }
        for _ in 0..30 {
            rebuild_index();
            thread::sleep(Duration::from_millis(1));
        }
        IS_DONE.store(true, Ordering::Relaxed);
    });
}
