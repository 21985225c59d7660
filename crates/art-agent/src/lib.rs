//! ART's agents: the tool-calling loop, plan-execute-synthesise and single-step intent.
