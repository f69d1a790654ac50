CREATE TABLE claude_agent_chats (
    chat_id TEXT COLLATE "C" PRIMARY KEY,
    revision TEXT NOT NULL,
    modified DOUBLE PRECISION NOT NULL,
    waiting_since DOUBLE PRECISION,
    due DOUBLE PRECISION,
    state TEXT NOT NULL
);
CREATE INDEX claude_agent_chats_newest ON claude_agent_chats (modified);
CREATE INDEX claude_agent_chats_waiting ON claude_agent_chats (waiting_since)
    WHERE waiting_since IS NOT NULL;
CREATE INDEX claude_agent_chats_due ON claude_agent_chats (due) WHERE due IS NOT NULL;
CREATE TABLE claude_agent_chat_logs (
    chat_id TEXT COLLATE "C" NOT NULL,
    log TEXT NOT NULL,
    id BIGINT NOT NULL,
    entry TEXT NOT NULL,
    PRIMARY KEY (chat_id, log, id)
);
CREATE TABLE claude_agent_chats_format (version INTEGER NOT NULL);
CREATE TABLE claude_agent_budgets (budget TEXT PRIMARY KEY, spent BIGINT NOT NULL);
CREATE TABLE claude_agent_charges (
    budget TEXT NOT NULL,
    charge_id TEXT NOT NULL,
    charged DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (budget, charge_id)
);
CREATE INDEX claude_agent_charges_oldest ON claude_agent_charges (budget, charged);
CREATE TABLE claude_agent_budgets_format (version INTEGER NOT NULL);
INSERT INTO claude_agent_chats_format VALUES (1);
INSERT INTO claude_agent_chats VALUES ('ada/held', 'odnXWLdwYJZx', 1798279748.6318402, NULL, 5798279748.724932, '{"version":1,"revisions":["EZie_yO3ExQq","3cPSBy6fZhqU","8kLyz8nrbegI","fwyfpuJHmXC6","DTLvWGmWbp1l","2HuGNI3jCbnv","_Yk_Op3RBb8W","DXe9NUvEUyxQ","odnXWLdwYJZx"],"title":"Hello","created":1798279747.7819219,"modified":1798279748.6318402,"cost_usd":0.0016,"sessions":["93216ce3-a18c-4809-89a4-ec457e82e044"],"has_conversation":true,"owner":null,"running":null,"queue":[],"requests":{"3e6c8ef9885841a5ae281430b05e0e8a":{"event":{"id":3,"parent_tool_use_id":null,"tool_use_id":"call_1","tool_name":"refund","type":"approval_asked","request_id":"3e6c8ef9885841a5ae281430b05e0e8a","tool_input":{"order_id":"A12"}},"answer":null,"pending":{"version":1,"session_id":"93216ce3-a18c-4809-89a4-ec457e82e044","tool_use_id":"call_1","tool_name":"mcp__local__refund","tool_input":{"order_id":"A12"}},"context":{"user":"ada"}}},"finished_id":8,"expired_id":0,"is_deleted":false}');
INSERT INTO claude_agent_chats VALUES ('ada/cut', 'gMyYspGIEYbW', 1798279749.4701073, NULL, 1798279757.465426, '{"version":1,"revisions":["5-rgXyzo4LwK","jsF6NoTmwdHq","Dfs2fw6Vz0qm","_SC8cI9URiQQ","Sr_dTyZtBcAN","gMyYspGIEYbW"],"title":"Tidy up","created":1798279748.66346,"modified":1798279749.4701073,"cost_usd":0.0,"sessions":["d2d0cb3a-cd64-47be-8038-ddd98595b292"],"has_conversation":false,"owner":"422f6a6bb7e540ca8737647705ee2e1a","running":{"prompt_id":"920efc55-f13a-41b3-aaa8-bb22fed6c13f","sent_at":1798279748.6508067,"blocks":[],"context":null,"decides":null,"steers":[],"is_stopped":false},"queue":[{"prompt_id":"71724c68-c6ea-4b9c-b52d-1173dfd079cf","sent_at":1798279749.4701073,"blocks":[{"type":"text","text":"And then?"}],"context":{"user":"ada"},"decides":null,"steers":[],"is_stopped":false}],"requests":{"9e5aa48988324a369167f190e98531de":{"event":{"id":5,"parent_tool_use_id":null,"tool_use_id":"call_2","tool_name":"Bash","type":"approval_asked","request_id":"9e5aa48988324a369167f190e98531de","tool_input":{"command":"touch done"},"prompt_id":"920efc55-f13a-41b3-aaa8-bb22fed6c13f"},"answer":null,"pending":null,"context":null}},"finished_id":0,"expired_id":0,"is_deleted":false}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'events', 1, '{"type":"turn_started","prompt":"Hello","resumes":false,"id":1,"prompt_id":"1267862a-d6b2-4c97-8251-fc6cc8d0d681"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'events', 2, '{"id":2,"parent_tool_use_id":null,"type":"text","text":"Hello, ","message_id":"msg_d4e4ddcafdc049a5a0c1deb8","prompt_id":"1267862a-d6b2-4c97-8251-fc6cc8d0d681"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'events', 3, '{"id":3,"parent_tool_use_id":null,"type":"text","text":"Ada.","message_id":"msg_d4e4ddcafdc049a5a0c1deb8","prompt_id":"1267862a-d6b2-4c97-8251-fc6cc8d0d681"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'events', 4, '{"id":4,"parent_tool_use_id":null,"type":"turn_finished","termination_reason":"completed","result":"Hello, Ada.","structured_output":null,"cost_usd":0.0008,"session_id":"93216ce3-a18c-4809-89a4-ec457e82e044","error":null,"error_type":null,"prompt_id":"1267862a-d6b2-4c97-8251-fc6cc8d0d681"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'turns', 4, '{"id":4,"events":[{"type":"turn_started","prompt":"Hello","resumes":false,"id":1,"prompt_id":"1267862a-d6b2-4c97-8251-fc6cc8d0d681"},{"id":3,"parent_tool_use_id":null,"type":"text","text":"Hello, Ada.","message_id":"msg_d4e4ddcafdc049a5a0c1deb8","prompt_id":"1267862a-d6b2-4c97-8251-fc6cc8d0d681"},{"id":4,"parent_tool_use_id":null,"type":"turn_finished","termination_reason":"completed","result":"Hello, Ada.","structured_output":null,"cost_usd":0.0008,"session_id":"93216ce3-a18c-4809-89a4-ec457e82e044","error":null,"error_type":null,"prompt_id":"1267862a-d6b2-4c97-8251-fc6cc8d0d681"}]}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'events', 5, '{"type":"turn_started","prompt":"Refund A12","resumes":false,"id":5,"prompt_id":"c381c143-f118-4b0b-98be-d3131673b7de"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'events', 6, '{"id":6,"parent_tool_use_id":null,"tool_use_id":"call_1","tool_name":"refund","type":"tool_started","tool_input":{"order_id":"A12"},"prompt_id":"c381c143-f118-4b0b-98be-d3131673b7de"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'events', 7, '{"id":7,"parent_tool_use_id":null,"tool_use_id":"call_1","tool_name":"refund","type":"approval_asked","request_id":"3e6c8ef9885841a5ae281430b05e0e8a","tool_input":{"order_id":"A12"},"prompt_id":"c381c143-f118-4b0b-98be-d3131673b7de"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'events', 8, '{"id":8,"parent_tool_use_id":null,"type":"turn_finished","termination_reason":"awaiting_approval","result":"","structured_output":null,"cost_usd":0.0008,"session_id":"93216ce3-a18c-4809-89a4-ec457e82e044","error":null,"error_type":null,"prompt_id":"c381c143-f118-4b0b-98be-d3131673b7de"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'turns', 8, '{"id":8,"events":[{"type":"turn_started","prompt":"Refund A12","resumes":false,"id":5,"prompt_id":"c381c143-f118-4b0b-98be-d3131673b7de"},{"id":6,"parent_tool_use_id":null,"tool_use_id":"call_1","tool_name":"refund","type":"tool_started","tool_input":{"order_id":"A12"},"prompt_id":"c381c143-f118-4b0b-98be-d3131673b7de"},{"id":7,"parent_tool_use_id":null,"tool_use_id":"call_1","tool_name":"refund","type":"approval_asked","request_id":"3e6c8ef9885841a5ae281430b05e0e8a","tool_input":{"order_id":"A12"},"prompt_id":"c381c143-f118-4b0b-98be-d3131673b7de"},{"id":8,"parent_tool_use_id":null,"type":"turn_finished","termination_reason":"awaiting_approval","result":"","structured_output":null,"cost_usd":0.0008,"session_id":"93216ce3-a18c-4809-89a4-ec457e82e044","error":null,"error_type":null,"prompt_id":"c381c143-f118-4b0b-98be-d3131673b7de"}]}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/cut', 'events', 1, '{"type":"turn_started","prompt":"Tidy up","resumes":false,"id":1,"prompt_id":"920efc55-f13a-41b3-aaa8-bb22fed6c13f"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/cut', 'events', 2, '{"id":2,"parent_tool_use_id":null,"type":"text","text":"One ","message_id":"msg_ecac2c5317264318a8dbf31c","prompt_id":"920efc55-f13a-41b3-aaa8-bb22fed6c13f"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/cut', 'events', 3, '{"id":3,"parent_tool_use_id":null,"type":"text","text":"moment.","message_id":"msg_ecac2c5317264318a8dbf31c","prompt_id":"920efc55-f13a-41b3-aaa8-bb22fed6c13f"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/cut', 'events', 4, '{"id":4,"parent_tool_use_id":null,"tool_use_id":"call_2","tool_name":"Bash","type":"tool_started","tool_input":{"command":"touch done"},"prompt_id":"920efc55-f13a-41b3-aaa8-bb22fed6c13f"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/cut', 'events', 5, '{"id":5,"parent_tool_use_id":null,"tool_use_id":"call_2","tool_name":"Bash","type":"approval_asked","request_id":"9e5aa48988324a369167f190e98531de","tool_input":{"command":"touch done"},"prompt_id":"920efc55-f13a-41b3-aaa8-bb22fed6c13f"}');
INSERT INTO claude_agent_budgets_format VALUES (1);
INSERT INTO claude_agent_budgets VALUES ('ada', 250000000);
INSERT INTO claude_agent_charges VALUES ('ada', 'first', 1798279749.493919);
