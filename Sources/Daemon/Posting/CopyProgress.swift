import Basics
import Wire

/// Which of a letterbox's two queues a batch goes to next, on one relay. It does no I/O.
///
/// A receiver that may have lost the first copy looks at the spare at once, and again 10 s later. So a first copy counts
/// only if the spare was stored before it, or so soon after that the second look finds it.
struct CopyProgress {
    private enum Stage { case untried, needsSpare, needsFirst, left }

    /// A larger batch would gain little by saving a round trip, and on a slow line would miss `lagLimit`.
    private static let togetherLimit = 16 << 10
    private static let lagLimit = Duration.seconds(5)

    private var stage = Stage.untried

    var isLeft: Bool { stage == .left }

    /// To be posted to at the same time.
    func nextQueues(batchSize: Int) -> [LetterQueue] {
        switch stage {
        case .untried: batchSize <= Self.togetherLimit ? [.spare, .first] : [.spare]
        case .needsSpare: [.spare]
        case .needsFirst: [.first]
        case .left: []
        }
    }

    /// `taken` are those of `nextQueues` that took it, and `time` runs from the first request to the last answer.
    mutating func note(taken: [LetterQueue], after time: Duration) {
        switch stage {
        case .untried where taken.contains(.spare) && taken.contains(.first) && time <= Self.lagLimit: stage = .left
        case .untried, .needsSpare: stage = taken.contains(.spare) ? .needsFirst : .needsSpare
        case .needsFirst: if taken.contains(.first) { stage = .left }
        case .left: break
        }
    }
}
