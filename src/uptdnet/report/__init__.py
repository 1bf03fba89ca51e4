"""The paper's study on any log: resumable runs, and the report that is made of them."""
