import Net

/// Turns a batch into blobs as it arrives, with no buffer in between.
///
/// After a refusal it frees what it has and ignores the rest, so that the connection can stay open.
struct Upload {
    private let blobs: BlobList
    private let budget: MemoryBudget
    private let share: Share?
    private var refusal: Refusal?
    private var prefix = (value: 0, count: 0)
    /// What the last blob still lacks.
    private var missing = 0

    init(budget: MemoryBudget, share: Share? = nil) {
        self.share = share
        self.budget = budget
        blobs = BlobList(budget: budget)
    }

    mutating func receive(_ piece: ArraySlice<UInt8>) {
        var rest = piece
        while refusal == nil, let byte = rest.first {
            if let blob = blobs.last, let part = rest.take(upTo: missing) {
                blob.write(part, at: blob.count - missing)
                missing -= part.count
                continue
            }
            rest = rest.dropFirst()
            prefix = (prefix.value << 8 | Int(byte), prefix.count + 1)
            guard prefix.count == Batch.prefixSize else { continue }
            do {
                try beginBlob(of: exchange(&prefix, with: (0, 0)).value)
            } catch {
                refusal = error
                blobs.removeAll()
            }
        }
    }

    func finish() throws(Refusal) -> BlobList {
        if let refusal { throw refusal }
        guard !blobs.isEmpty, missing == 0, prefix.count == 0 else { throw .badBatch }
        return blobs
    }

    private mutating func beginBlob(of count: Int) throws(Refusal) {
        guard count > 0 else { throw .badBatch }
        guard count <= Batch.blobLimit else { throw .blobTooLarge }
        guard blobs.count < Limits.queueBlobs else { throw .queueFull }
        blobs.append(try Blob(count: count, share: share, budget: budget))
        missing = count
    }
}
