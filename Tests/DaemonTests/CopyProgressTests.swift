import Testing
import Wire

@testable import Daemon

@Suite struct CopyProgressTests {
    private var progress = CopyProgress()

    @Test mutating func aSmallBatchIsLeftInOneRoundTrip() {
        #expect(progress.nextQueues(batchSize: 16_384) == [.spare, .first])
        progress.note(taken: [.spare, .first], after: .seconds(5))
        #expect(progress.isLeft)
    }

    @Test mutating func aLargeBatchGoesToTheSpareAndThenTheFirst() {
        for queue in [LetterQueue.spare, .first] {
            #expect(!progress.isLeft && progress.nextQueues(batchSize: 16_385) == [queue])
            progress.note(taken: [queue], after: .seconds(60))
        }
        #expect(progress.isLeft)
    }

    @Test mutating func aFirstCopyDoesNotCountIfTheSpareCameLate() {
        progress.note(taken: [.spare, .first], after: .milliseconds(5001))
        #expect(!progress.isLeft && progress.nextQueues(batchSize: 1) == [.first])
    }

    @Test mutating func aFirstCopyDoesNotCountIfTheSpareWasRefused() {
        progress.note(taken: [.first], after: .zero)
        for queue in [LetterQueue.spare, .first] {
            progress.note(taken: [], after: .zero)
            #expect(!progress.isLeft && progress.nextQueues(batchSize: 1) == [queue])
            progress.note(taken: [queue], after: .zero)
        }
        #expect(progress.isLeft)
    }
}
