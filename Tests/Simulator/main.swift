import Basics
import Glibc
import Simulation

// Plays seeded histories against the production state machines. A failure prints its seed.

let numbers = CommandLine.arguments.dropFirst().map { UInt64($0) }
guard numbers.count == 2, let first = numbers[0], let count = numbers[1] else {
    Descriptor.error.say("usage: dyad-simulator FIRST-SEED COUNT")
    exit(2)
}

var (failures, messages, frames) = (UInt64(0), 0, 0)
for seed in first..<first + count {
    do {
        let totals = try Scenario.run(seed: seed)
        (messages, frames) = (messages + totals.messages, frames + totals.frames)
        switch seed % 3 {
        case 0: try MoveScenario.run(seed: seed / 3)
        case 1: _ = try SealingScenario.run(seed: seed / 3)
        default: _ = try SafeScenario.run(seed: seed / 3)
        }
    } catch {
        Descriptor.output.say("\(error)")
        failures += 1
    }
}
Descriptor.output.say("\(messages) messages in \(frames) frames\nseeds: \(count - failures) passed, \(failures) failed")
exit(failures == 0 ? 0 : 1)
