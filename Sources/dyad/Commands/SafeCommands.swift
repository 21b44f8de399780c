extension Command {
    static let safeCommands: [Command] = []
}
