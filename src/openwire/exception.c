/* Faults as Java exception classes, and back. Only names from this file are ever sent: unpatched clients and brokers
 * construct whichever class is named (CVE-2023-46604). */
#include "jmsgate/openwire.h"

#define JMS_CLASS(name) \
    { "javax.jms." name, "jakarta.jms." name }

struct jg_span ow_exception_class(enum jg_fault fault, bool jakarta) {
    static const char *const classes[JG_FAULT_KINDS][2] = {
        [JG_FAULT_NONE] = JMS_CLASS("JMSException"),
        [JG_FAULT_FORMAT] = JMS_CLASS("MessageFormatException"),
        [JG_FAULT_TOO_LARGE] = JMS_CLASS("ResourceAllocationException"),
        [JG_FAULT_LIMIT] = JMS_CLASS("ResourceAllocationException"),
        /* Java throws it as JMSSecurityException, and closes a connection whose login got it. */
        [JG_FAULT_DENIED] = {"java.lang.SecurityException", "java.lang.SecurityException"},
        [JG_FAULT_DESTINATION] = JMS_CLASS("InvalidDestinationException"),
        [JG_FAULT_SELECTOR] = JMS_CLASS("InvalidSelectorException"),
        [JG_FAULT_CLIENT_ID] = JMS_CLASS("InvalidClientIDException"),
        [JG_FAULT_STATE] = JMS_CLASS("IllegalStateException"),
        [JG_FAULT_ROLLED_BACK] = JMS_CLASS("TransactionRolledBackException"),
    };
    return jg_span_text(classes[classes[fault][0] ? fault : JG_FAULT_NONE][jakarta]);
}

static enum jg_fault fault_of(struct jg_span simple_name, struct jg_span text) {
    static const struct {
        const char *name, *phrase; /* the phrase tells apart what ActiveMQ throws as one class */
        enum jg_fault fault;
    } known[] = {
        {"SecurityException", NULL, JG_FAULT_DENIED},
        {"JMSSecurityException", NULL, JG_FAULT_DENIED},
        {"InvalidDestinationException", NULL, JG_FAULT_DESTINATION},
        {"DestinationDoesNotExistException", NULL, JG_FAULT_DESTINATION},
        {"InvalidSelectorException", NULL, JG_FAULT_SELECTOR},
        {"InvalidClientIDException", NULL, JG_FAULT_CLIENT_ID},
        {"ResourceAllocationException", NULL, JG_FAULT_LIMIT},
        {"MaxFrameSizeExceededException", NULL, JG_FAULT_TOO_LARGE},
        {"MessageFormatException", NULL, JG_FAULT_FORMAT},
        {"IllegalStateException", NULL, JG_FAULT_STATE},
        {"UnsupportedOperationException", NULL, JG_FAULT_UNSUPPORTED},
        {"TransactionRolledBackException", NULL, JG_FAULT_ROLLED_BACK},
        {"XAException", NULL, JG_FAULT_ROLLED_BACK},
        {"BrokerStoppedException", NULL, JG_FAULT_UNAVAILABLE},
        {"JMSException", "is in use", JG_FAULT_IN_USE},
        {"JMSException", "still has an active subscription", JG_FAULT_IN_USE},
        {"JMSException", "does not exist", JG_FAULT_DESTINATION},
    };
    for (size_t i = 0; i < JG_COUNT(known); i++) {
        const char *phrase = known[i].phrase;
        if (!jg_span_is(simple_name, known[i].name)) continue;
        if (!phrase || (text.at && memmem(text.at, text.size, phrase, strlen(phrase)))) return known[i].fault;
    }
    return JG_FAULT_REJECTED;
}

void ow_exception_cause(const struct ow_exception *exception, struct jg_cause *cause) {
    struct jg_span rest = exception->class_name, simple_name = JG_ABSENT, text = exception->message;
    while (jg_span_split(&rest, '.', &simple_name)) continue;
    jg_cause_set(cause, fault_of(simple_name, text), "%.*s (the broker's %.*s)",
                 (int)(text.size < 400 ? text.size : 400), text.at ? (const char *)text.at : "",
                 JG_SHOW(simple_name.size ? simple_name : JG_LITERAL("error")));
}
