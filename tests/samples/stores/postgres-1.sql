CREATE TABLE claude_agent_sessions (
    session_id TEXT PRIMARY KEY,
    directory TEXT NOT NULL,
    modified DOUBLE PRECISION NOT NULL,
    size BIGINT NOT NULL,
    summary TEXT NOT NULL
);
CREATE INDEX claude_agent_sessions_newest ON claude_agent_sessions (modified);
CREATE INDEX claude_agent_sessions_directory ON claude_agent_sessions (directory, modified);
CREATE TABLE claude_agent_batches (
    position BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    session_id TEXT NOT NULL,
    subpath TEXT NOT NULL,
    batch_id TEXT NOT NULL,
    entries TEXT NOT NULL,
    UNIQUE (session_id, subpath, batch_id)
);
CREATE TABLE claude_agent_records (
    session_id TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (session_id, name)
);
CREATE TABLE claude_agent_format (version INTEGER NOT NULL);
INSERT INTO claude_agent_sessions VALUES ('sample', '/project', 1798177453.5873382, 196, '{"first_prompt":"Tidy up"}');
INSERT INTO claude_agent_batches (session_id, subpath, batch_id, entries) VALUES ('sample', '', 'b1', '[{"type":"user","uuid":"u1","parentUuid":null,"message":{"content":"Tidy up"}},{"type":"attachment","uuid":"u2","parentUuid":"u1","attachment":{"type":"hook_deferred_tool","toolUseID":"toolu_1"}}]');
INSERT INTO claude_agent_batches (session_id, subpath, batch_id, entries) VALUES ('sample', 'subagents/agent-1', 'b2', '[{"type":"agent_metadata"}]');
INSERT INTO claude_agent_records VALUES ('sample', 'approval/4838a0c252e24a61bf0c7c90be6d8ce5/request', '{"version":1,"pending":{"version":1,"session_id":"sample","tool_use_id":"toolu_1","tool_name":"Bash","tool_input":{"command":"make clean"}},"require_approval":["Bash"]}');
INSERT INTO claude_agent_format VALUES (1);
