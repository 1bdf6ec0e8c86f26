/* A circular list whose nodes live inside their owners. A head needs jg_list_init; an all-zero node is unlinked. */
#pragma once

#include "jmsgate/span.h"

struct jg_list {
    struct jg_list *next, *previous;
};

static inline void jg_list_init(struct jg_list *head) { head->next = head->previous = head; }

static inline bool jg_list_empty(const struct jg_list *head) { return head->next == head; }

static inline bool jg_list_linked(const struct jg_list *node) { return node->next != NULL; }

/* Does nothing to an unlinked node. */
static inline void jg_list_remove(struct jg_list *node) {
    if (!node->next) return;
    node->next->previous = node->previous;
    node->previous->next = node->next;
    node->next = node->previous = NULL;
}

/* Moves `node` from wherever it is to just before `head`, which is the back of that list. */
static inline void jg_list_append(struct jg_list *head, struct jg_list *node) {
    jg_list_remove(node);
    node->next = head;
    node->previous = head->previous;
    head->previous->next = node;
    head->previous = node;
}

static inline void *jg_list_owner(const struct jg_list *head, struct jg_list *node, size_t offset) {
    return node == head ? NULL : (char *)node - offset;
}

static inline void *jg_list_take(struct jg_list *head, size_t offset) {
    struct jg_list *node = head->next;
    if (node == head) return NULL;
    head->next = node->next;
    node->next->previous = head;
    node->next = node->previous = NULL;
    return (char *)node - offset;
}

/* Each gives NULL at the end of the list. */
#define JG_FIRST(head, type, member) ((type *)jg_list_owner(head, (head)->next, offsetof(type, member)))
#define JG_NEXT(head, item, type, member) ((type *)jg_list_owner(head, (item)->member.next, offsetof(type, member)))
#define JG_POP(head, type, member) ((type *)jg_list_take(head, offsetof(type, member)))

/* The body may unlink or free `item`, but no other node. */
// NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` are declarators
#define JG_EACH(item, head, type, member)                                \
    for (type *item = JG_FIRST(head, type, member), *item##_next = NULL; \
         item && (item##_next = JG_NEXT(head, item, type, member), true); item = item##_next)
// NOLINTEND(bugprone-macro-parentheses)
