"""A small plan in each other tool's format, at the path where that tool keeps it."""

KIRO = """\
# Implementation Plan

- [x] 1. Set up the package
  - Create `bakery/__init__.py`
  - _Requirements: 1.1_

- [ ] 2. Take orders
  - Orders close at noon
  - [ ] 2.1 Store an order in `bakery/orders.py`
    - [ ] Refuse an empty basket
    - _Requirements: 2.1_
  - [ ]* 2.2 Write property tests for orders
  - [~] 2.3 Price an order in `bakery/prices.py`

- [ ] 3. Checkpoint
  - Run `test -f README.md`
"""
SPECKIT = """\
# Tasks: Bakery

## Phase 1: Setup

**Purpose**: Lay the ground.

- [X] T001 Start the package in bakery/app.py, as plan.md says
- [ ] T002 [P] Add lint rules in ruff.toml
- [ ] T003 [P] [US1] Add prices in data/prices.csv

## Phase 2: Orders

- [ ] T004 Take an order in bakery/orders.py
- [ ] T005 Manually order a loaf on a phone
- [ ] T006 Describe it in docs/orders.md
"""
OPENSPEC = """\
## 1. Orders

- [x] 1.1 Add a table in `db/orders.sql`
- [ ] 1.2 Take an order
  - [ ] 1.2.1 Read the basket in `src/basket.js`
  - [ ] 1.2.2 Store it in `src/store.js`
    - [ ] Keep the time

## 2. Checks

- [ ] 2.1 Run `test -f README.md`
"""
SUPERPOWERS = """\
# Bakery Plan

> **For agents:** use superpowers:executing-plans.

### Task 1: Orders

**Files:**
- Create: `bakery/orders.py`
- Modify: `bakery/app.py:10-20`

- [ ] **Step 1: Write a test**

Run: `test -f missing`
Expected: FAIL

- [ ] **Step 2: Make it pass**

Run: `test -f README.md`
Expected: PASS

### Task 2: Prices

**Files:**
- Create: `bakery/prices.py`

**Step 1: Write it**

## Final Verification

Taste the bread.
"""
CONDUCTOR = """\
# Plan: Bakery

## Phase 1: Orders [checkpoint: 1a2b3c4]
- [x] Task: Add a table [5d6e7f8]
- [ ] Task: Take an order in `bakery/orders.py`
    - [x] Test an empty basket
    - [ ] Store it
- [ ] Task: Conductor - User Manual Verification 'Orders' (Protocol in workflow.md)
"""
RALPH = """\
{
  "project": "Bakery",
  "userStories": [
    {"id": "US-1", "title": "Price a loaf", "priority": 2, "passes": false, "size": "½"},
    {
      "id": "US-2",
      "title": "Take an order",
      "acceptanceCriteria": ["Typecheck passes"],
      "priority": 1,
      "passes":false
    }
  ]
}
"""
GSD = """\
---
phase: 01-orders
depends_on: ["00-01"]
---

<context>
@.planning/PROJECT.md
</context>

<tasks>
<task type="auto">
  <name>Task 1: Take an order</name>
  <files>src/orders.ts, src/app.ts</files>
  <action>Refuse it if size < 1 && nobody waits.</action>
  <verify><automated>test -f README.md</automated><manual>Look</manual></verify>
</task>
<task type="auto">
  <name>Task 2: Price it</name>
  <files>src/prices.ts</files>
  <verify>The sum looks right</verify>
</task>
</tasks>
"""
CURSOR = """\
---
name: Bakery
overview: Unquoted: as it often is
todos:
  - id: orders
    content: Step one: take an order in src/orders.ts
    status: pending
  - id: cakes
    content: Sell cakes
    status: cancelled
  - id: prices
    content: >-
      Price a loaf
      in src/prices.ts
    status: "pending"
---

## Step 1: Only context

## Step 2: So is this
"""
HUMANLAYER = """\
# Bakery Plan

## Phase 1: Orders

### Changes Required:

#### 1. Store
**File**: `bakery/orders.go`

### Success Criteria:

#### Automated Verification:
- [ ] The page is there: `test -f README.md`

#### Manual Verification:
- [ ] An order arrives

**Implementation Note**: Pause here until someone has ordered.

## Phase 2: Prices

### Success Criteria:

#### Automated Verification:
- [ ] Sums are right
"""
CHECKLIST = """\
# TODO

- [ ] Take an order in `orders.py`
  - [ ] Refuse an empty basket
- [x] Buy flour
- [ ] Price a loaf

<!--
- [ ] In a comment
-->

```text
- [ ] In a fence
```
"""
HEADINGS = """\
# Bakery

## Phase 1: Orders

### Step 1: Add a table ✅

### Step 2: Take an order
Write `bakery/orders.py`.

#### 1. Basket

## Phase 2: Prices

### Step 1: Price a loaf

**Status:** not started

## Phase 3: Notes

- [ ] Write `docs/orders.md`
"""
SAMPLES = {
    "kiro": (".kiro/specs/bakery/tasks.md", KIRO),
    "speckit": ("specs/001-bakery/tasks.md", SPECKIT),
    "openspec": ("openspec/changes/bakery/tasks.md", OPENSPEC),
    "superpowers": ("docs/plans/bakery.md", SUPERPOWERS),
    "conductor": ("conductor/tracks/bakery/plan.md", CONDUCTOR),
    "ralph": ("prd.json", RALPH),
    "gsd": (".planning/phases/01-orders/01-01-PLAN.md", GSD),
    "cursor": (".cursor/plans/bakery.plan.md", CURSOR),
    "humanlayer": ("thoughts/shared/plans/bakery.md", HUMANLAYER),
    "checklist": ("TODO.md", CHECKLIST),
    "headings": ("PLAN.md", HEADINGS),
}


def shape(plan):
    """Each task as `ID<BLOCKERS`, with `x` for done, `?` for optional and `!` for a person's."""
    return " ".join(
        f"{task.id}{'x' * task.done}{'?' * task.optional}{'!' * task.manual}"
        + "<" * bool(task.depends_on)
        + ",".join(task.depends_on)
        for task in plan.graph
    )
